"""What the filter and the weigher share: a cache, and its upkeep."""

from __future__ import annotations

from collections.abc import Collection, Iterable
import itertools
import os
import threading
import time
from typing import Any
import weakref

import nova.conf
from oslo_log import log
from oslo_utils import uuidutils

from osc_tenancy import errors, options
from osc_tenancy.scheduler import ironic_client
from osc_tenancy.scheduler.ownership_cache import NodeOwnership, OwnershipCache

LOG = log.getLogger(__name__)
CONF = nova.conf.CONF
CONF.register_opts(options.OPTIONS, options.GROUP)

# A thread reads the changes this often, so that the first request after a
# quiet spell does not have many to read.
_UPKEEP_SECONDS = 30
# Every so many rounds it lists all nodes instead. That finds what does not
# change updated_at: a deleted node, or an edit in Ironic's database.
_ROUNDS_PER_LISTING = 20


class Owners:
    _latest: weakref.ref[Owners] | None = None

    def __init__(self) -> None:
        self._caches: dict[int, OwnershipCache] = {}
        Owners._latest = weakref.ref(self)

    @classmethod
    def shared(cls) -> Owners:
        """Return the filter's instance, or a new one if the filter is off.

        Nova builds its filters before its weighers.
        """
        return (cls._latest() if cls._latest else None) or cls()

    def look_up(
        self, nodes: Collection[str], max_age: float
    ) -> dict[str, NodeOwnership | None]:
        # nova-scheduler forks its workers. Each process gets its own cache, so
        # that it does not share its parent's lock or sockets.
        process = os.getpid()
        if process not in self._caches:
            group = CONF[options.GROUP]
            cache = OwnershipCache(
                ironic_client.IronicClient(CONF),
                group.timeout,
                group.max_clock_skew,
            )
            if self._caches.setdefault(process, cache) is cache:
                threading.Thread(
                    target=_keep_up, args=[weakref.ref(cache)], daemon=True
                ).start()
        return self._caches[process].look_up(nodes, max_age)


def ironic_nodes(hosts: Iterable[Any]) -> set[str]:
    return {
        host.nodename
        for host in hosts
        if host.hypervisor_type == 'ironic'
        # nova-compute may not have reported a node's type yet. The name of an
        # Ironic compute node is the node's UUID, so then judge by that.
        or (
            host.hypervisor_type is None
            and uuidutils.is_uuid_like(host.nodename)
        )
    }


def log_failure(consequence: str, error: Exception) -> None:
    LOG.error(
        '%s: %s',
        consequence,
        error,
        exc_info=not isinstance(error, errors.TenancyError),
    )


def _keep_up(reference: weakref.ref[OwnershipCache]) -> None:
    """Maintain a cache for as long as anything else refers to it."""
    relist = False
    for number in itertools.count(1):
        time.sleep(_UPKEEP_SECONDS)
        if (cache := reference()) is None:
            return
        relist = relist or number % _ROUNDS_PER_LISTING == 0
        try:
            cache.maintain(relist)
            relist = False
        except Exception as error:
            log_failure('Could not refresh the owners of nodes', error)
        del cache
