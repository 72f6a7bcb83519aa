"""A Nova scheduler weigher that sends a project to its own nodes first.

Only nova-scheduler imports this module.
"""

from __future__ import annotations

from typing import Any

import nova.conf
from nova.scheduler import weights

from osc_tenancy import options
from osc_tenancy.core.state.entitlement import Ownership, Rules
from osc_tenancy.scheduler import owners

CONF = nova.conf.CONF

_OWN, _SHARED, _FOREIGN = 1.0, 0.5, 0.0
# A stale weight cannot cause a leak, so the weigher may use what the filter
# read up to this many seconds ago.
_MAX_AGE = 1


class NodeOwnerWeigher(weights.BaseHostWeigher):
    """Prefers a project's own nodes, then shared ones, then any other."""

    minval, maxval = _FOREIGN, _OWN

    def __init__(self) -> None:
        self._owners = owners.Owners.shared()

    def weight_multiplier(self, host_state: Any) -> float:
        return float(CONF[options.GROUP].weight_multiplier)

    def weigh_objects(
        self, weighed_obj_list: list[Any], weight_properties: Any
    ) -> list[float]:
        hosts = [weighed.obj for weighed in weighed_obj_list]
        return self._weigh(hosts, weight_properties.project_id)

    def _weigh_object(self, host_state: Any, weight_properties: Any) -> float:
        # Nova requires this method of every weigher.
        return self._weigh([host_state], weight_properties.project_id)[0]

    def _weigh(self, hosts: list[Any], project: str) -> list[float]:
        by_node = {}
        if nodes := owners.ironic_nodes(hosts):
            rules = options.rules(CONF)
            max_age = max(CONF[options.GROUP].cache_seconds, _MAX_AGE)
            try:
                by_node = {
                    uuid: _weight(rules, ownership, project)
                    for uuid, ownership in self._owners.look_up(
                        nodes, max_age
                    ).items()
                }
            except Exception as error:
                # A preference is no reason to fail a request.
                owners.log_failure('Not weighing nodes by owner', error)
        return [by_node.get(host.nodename, _SHARED) for host in hosts]


def _weight(rules: Rules, node: Ownership | None, project: str) -> float:
    if node is None:
        return _FOREIGN
    if claimants := rules.claimants(node):
        return _OWN if project in claimants else _FOREIGN
    return _SHARED
