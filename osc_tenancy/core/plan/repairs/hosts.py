"""The nova-compute hosts of our aggregates, for the host filter."""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code, Found
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import DesiredState


def draft(desired: DesiredState, found: Found) -> Iterator[Change]:
    ownership = desired.ownership
    for host, wrong in desired.host_leaves.items():
        cause = found.cause(host, Code.OPEN_HOST, Code.HOST_LOCKOUT)
        node = ownership.dedicated_hosts[host].node
        claimants = ownership.claimants[node.uuid]
        for project in desired.host_joins.get(host, []):
            yield changes.to_host(
                desired.homes[project],
                host,
                add=True,
                finding=cause or Code.UNFINISHED,
                project=project,
                claimants=claimants,
            )
        for aggregate in wrong:
            yield changes.to_host(
                aggregate,
                host,
                add=False,
                finding=cause or Code.STALE_MEMBER,
                claimants=claimants,
            )
