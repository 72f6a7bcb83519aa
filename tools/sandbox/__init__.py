"""Real Keystone, Placement, Ironic, Nova, Glance and Neutron, for tests."""

from tools.sandbox.box import Sandbox
from tools.sandbox.errors import SandboxError
from tools.sandbox.proxy import Fault, Proxy, Request

__all__ = ['Fault', 'Proxy', 'Request', 'Sandbox', 'SandboxError']
