"""What the test shells import before they fork."""

import importlib
import pkgutil

from cliff import commandmanager
from openstackclient import shell  # noqa: F401

from osc_tenancy import cli

importlib.import_module('novaclient.v2.client')
for group in (
    'compute.v2',
    'identity.v3',
    'network.v2',
    'volume.v3',
    'image.v2',
    'share.v2',
    'baremetal.v1',
):
    commandmanager.CommandManager(f'openstack.{group}')
for module in pkgutil.iter_modules(cli.__path__, f'{cli.__name__}.'):
    importlib.import_module(module.name)
