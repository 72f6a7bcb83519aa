"""A Nova scheduler filter that keeps each project off others' Ironic nodes.

Only nova-scheduler imports this module.
"""

from __future__ import annotations

from collections.abc import Iterable
import sys
from typing import Any

from nova import exception
import nova.conf
from nova.scheduler import filters
from nova.scheduler import utils as scheduler_utils
from oslo_log import log

from osc_tenancy import options
from osc_tenancy.core.state import filter_answer
from osc_tenancy.scheduler import owners

LOG = log.getLogger(__name__)
CONF = nova.conf.CONF


class NodeOwnerFilter(filters.BaseHostFilter):
    """Passes a private node only for a project that is entitled to it."""

    # A rebuild stays on its node, so there is no choice of node to check.
    RUN_ON_REBUILD = False
    # All instances of a request belong to one project, and get one answer.
    run_filter_once_per_request = True

    def __init__(self) -> None:
        self._owners = owners.Owners()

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
        nodes = owners.ironic_nodes(hosts)
        if not nodes or _is_rebuild(spec_obj):
            return hosts
        refused = nodes - self._usable(nodes, spec_obj.project_id)
        return [host for host in hosts if host.nodename not in refused]

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        return bool(self.filter_all([host_state], spec_obj))

    def _usable(self, nodes: set[str], project: str) -> set[str]:
        rules = options.rules(CONF)
        if project in rules.exempt_projects:
            return nodes
        max_age = CONF[options.GROUP].cache_seconds
        try:
            by_node = self._owners.look_up(nodes, max_age)
        except Exception as error:
            # An exception would fail the whole request. Refuse only the bare
            # metal candidates, so that VM hosts can still be chosen.
            owners.log_failure(
                f'Refusing {len(nodes)} bare metal nodes, as their owners are '
                'unknown',
                error,
            )
            return set()
        # Thousands of nodes share a few owners, so judge each owner only once.
        ownerships = set(by_node.values())
        if None in ownerships:
            unknown = [uuid for uuid in by_node if not by_node[uuid]]
            LOG.warning(
                'Refusing %d bare metal nodes that Ironic does not know or '
                'does not offer, such as %s',
                len(unknown),
                min(unknown),
            )
        usable = set()
        for ownership in filter(None, ownerships):
            admitted = rules.admitted(ownership)
            if admitted is None or project in admitted:
                usable.add(ownership)
        return {uuid for uuid, held in by_node.items() if held in usable}


def _is_rebuild(spec: Any) -> bool:
    # On an unpatched Nova, a tenant can send the hint that marks a rebuild. A
    # real rebuild also names its node, which a tenant cannot do.
    return bool(
        scheduler_utils.request_is_rebuild(spec)
        and 'force_nodes' in spec
        and spec.force_nodes
    )
