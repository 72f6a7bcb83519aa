"""A real Keystone, Placement, Ironic and Nova on loopback, for tests."""

from tools.sandbox.box import Sandbox
from tools.sandbox.errors import SandboxError
from tools.sandbox.proxy import Fault, Proxy, Request

__all__ = ['Fault', 'Proxy', 'Request', 'Sandbox', 'SandboxError']
