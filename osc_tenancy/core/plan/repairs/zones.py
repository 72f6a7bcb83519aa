"""Nodes' memberships of their nova-compute's availability zone, in Placement.

Nova puts only one node of an Ironic nova-compute there, and heal adds the
rest. It never takes a node out of a zone.
"""

from collections.abc import Iterable, Iterator

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import lockouts
from osc_tenancy.core.plan import changes, holds
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.state import aggregates, zones
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate, Provider


def draft(verdicts: Verdicts, others: Iterable[Change]) -> Iterator[Change]:
    """``others`` are the repairs so far, which may add a node already."""
    cloud = verdicts.cloud
    if not cloud.missed_by_zone:
        return
    drafted = {change.fact for change in others}
    for uuid, aggregate in cloud.missed_by_zone.items():
        if uuid not in cloud.node_of:
            continue  # Nova itself keeps a VM host in its zone.
        provider = cloud.providers[uuid]
        code = lockouts.of_zone(verdicts.settings, aggregate)
        join = changes.to_member(
            verdicts.ownership, provider, aggregate, True, code
        )
        if join.fact not in drafted:
            hold = _hold(cloud, provider, aggregate)
            yield join.hold(hold) if hold else join


def _hold(
    cloud: CloudIndex, provider: Provider, aggregate: Aggregate
) -> holds.Hold | None:
    for other in cloud.aggregates_of(provider):
        if aggregates.zone_of(other):
            return holds.InAnotherZone(other.uuid)
    if use := zones.other_use(aggregate):
        return holds.MoreThanAZone(use)
    return None
