"""Print the milliseconds that the shell spends on loading our plugin."""

import importlib
import time

from openstackclient import shell

openstack = shell.OpenStackShell()
started = time.perf_counter()
# The shell has imported the hooks already, so do that a second time.
importlib.reload(importlib.import_module('osc_tenancy.plugin'))
openstack.command_manager.add_command_group('openstack.tenancy.v1')
print(1000 * (time.perf_counter() - started))
