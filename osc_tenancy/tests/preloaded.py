"""What the test shells import before they fork."""

import importlib

from cliff import commandmanager
from openstackclient import shell  # noqa: F401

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
importlib.import_module('osc_tenancy.cli.heal')
