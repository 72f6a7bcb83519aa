"""The nova-compute hosts of our aggregates, for the host filter."""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code, Found
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.plan.desired import DesiredState


def draft(desired: DesiredState, found: Found) -> Iterator[Change]:
    ownership = desired.ownership
    for host, wrong in desired.host_leaves.items():
        cause = found.cause(host, Code.OPEN_HOST, Code.HOST_LOCKOUT)
        node = ownership.dedicated_hosts[host].node
        joining = desired.host_joins.get(host, [])
        for aggregate, project in (
            *((desired.homes[project], project) for project in joining),
            *((aggregate, None) for aggregate in wrong),
        ):
            drift = Code.UNFINISHED if project else Code.STALE_MEMBER
            yield Change(
                Kind.HOST,
                aggregate.uuid,
                host,
                *changes.old_and_new(add=project is not None),
                aggregate.name,
                project=project,
                claimants=ownership.claimants[node.uuid],
                finding=cause or drift,
            )
