"""The Ironic API and its conductor, which it calls without RPC."""

import functools
import importlib
import importlib.util
import typing

from ironic.common import hash_ring, service
from oslo_config import cfg


def load() -> typing.Any:
    service.prepare_service('ironic', ['', '--config-file', 'ironic.conf'])
    # Conductor groups only divide the nodes between the nova-computes here,
    # so the one conductor serves them all.
    manager = hash_ring.HashRingManager
    manager.__init__ = functools.partialmethod(
        _ignore_groups, manager.__init__
    )
    _rpc_service().RPCService(
        cfg.CONF.host, 'ironic.conductor.manager', 'ConductorManager'
    ).start()

    # Ironic must be configured before this is imported.
    from ironic.api import app

    return app.VersionSelectorApplication()


def _ignore_groups(
    self: object, init: typing.Any, use_groups: bool = True, cache: bool = True
) -> None:
    init(self, use_groups=False, cache=cache)


def _rpc_service() -> typing.Any:
    moved = importlib.util.find_spec('ironic.conductor.rpc_service')
    return importlib.import_module(
        moved.name if moved else 'ironic.common.rpc_service'
    )


ACTIONS = {'forget': hash_ring.HashRingManager.reset}
