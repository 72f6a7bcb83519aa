"""A Nova scheduler filter that keeps each project off others' Ironic nodes.

Only nova-scheduler imports this module.
"""

from collections.abc import Iterable
import os
import sys
from typing import Any

from nova import exception
import nova.conf
from nova.scheduler import filters
from nova.scheduler import utils as scheduler_utils
from oslo_log import log
from oslo_utils import uuidutils

from osc_tenancy import errors, options
from osc_tenancy.core.state import filter_answer
from osc_tenancy.scheduler import ironic_client, ownership_cache

LOG = log.getLogger(__name__)
CONF = nova.conf.CONF
CONF.register_opts(options.OPTIONS, options.GROUP)


class NodeOwnerFilter(filters.BaseHostFilter):
    """Passes a private node only for a project that is entitled to it."""

    # A rebuild stays on its node, so there is no choice of node to check.
    RUN_ON_REBUILD = False
    # All instances of a request belong to one project, and get one answer.
    run_filter_once_per_request = True

    def __init__(self) -> None:
        self._caches: dict[int, ownership_cache.OwnershipCache] = {}

    def filter_all(
        self, filter_obj_list: Iterable[Any], spec_obj: Any
    ) -> list[Any]:
        if spec_obj.get_scheduler_hint(filter_answer.HINT):
            # No API shows the enabled filters. The reason for a failed request
            # is the one way to tell `openstack tenancy probe` of this one.
            answer = filter_answer.Answer(
                filter_answer.digest(options.rules(CONF)),
                CONF.scheduler.max_placement_results or sys.maxsize,
            )
            raise exception.NoValidHost(reason=str(answer))
        hosts = list(filter_obj_list)
        nodes = {host.nodename for host in hosts if _is_ironic(host)}
        if not nodes or scheduler_utils.request_is_rebuild(spec_obj):
            return hosts
        refused = nodes - self._usable(nodes, spec_obj.project_id)
        return [host for host in hosts if host.nodename not in refused]

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return bool(self.filter_all([host_state], spec_obj))

    def _usable(self, nodes: set[str], project: str) -> set[str]:
        rules = options.rules(CONF)
        if project in rules.exempt_projects:
            return nodes
        # If unowned nodes are closed, only the project's own nodes can pass,
        # so Ironic need not list the others.
        held_by = None if rules.unowned_open else project
        try:
            holdings = self._cache.look_up(nodes, held_by)
        except Exception as error:
            # An exception would fail the whole request. Refuse only the bare
            # metal candidates, so that VM hosts can still be chosen.
            LOG.error(
                'Refusing %d bare metal nodes, as their owners are unknown: '
                '%s',
                len(nodes),
                error,
                exc_info=not isinstance(error, errors.TenancyError),
            )
            return set()
        unknown = sorted(uuid for uuid in nodes if not holdings[uuid])
        if unknown and not held_by:
            LOG.warning(
                'Refusing %d bare metal nodes that Ironic does not know or '
                'does not offer, such as %s',
                len(unknown),
                unknown[0],
            )
        return {
            uuid
            for uuid, holding in holdings.items()
            if holding
            and (
                (admitted := rules.admitted(holding)) is None
                or project in admitted
            )
        }

    @property
    def _cache(self) -> ownership_cache.OwnershipCache:
        # nova-scheduler forks its workers. Each process gets its own cache, so
        # that it does not share its parent's lock or sockets.
        process = os.getpid()
        if process not in self._caches:
            group = CONF[options.GROUP]
            self._caches.setdefault(
                process,
                ownership_cache.OwnershipCache(
                    ironic_client.IronicClient(CONF).get,
                    group.cache_seconds,
                    group.timeout,
                ),
            )
        return self._caches[process]


def _is_ironic(host: Any) -> bool:
    if host.hypervisor_type is None:
        # nova-compute has not reported this node's type yet. The name of an
        # Ironic compute node is the node's UUID, so judge by that.
        return bool(uuidutils.is_uuid_like(host.nodename))
    return bool(host.hypervisor_type == 'ironic')
