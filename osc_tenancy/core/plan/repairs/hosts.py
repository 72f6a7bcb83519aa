"""The nova-compute hosts of our aggregates, for the host filter."""

from collections.abc import Iterator

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings.catalogue import Code, Found
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import DesiredState
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex

_NOBODY = 'nobody'


def draft(desired: DesiredState, found: Found) -> Iterator[Change]:
    ownership = desired.ownership
    for host, wrong in desired.host_leaves.items():
        cause = found.cause(host, Code.OPEN_HOST, Code.HOST_LOCKOUT)
        node = ownership.private_hosts[host].node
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


def for_transfer(before: Verdicts, after: Verdicts) -> Iterator[Change]:
    """Draft the changes to hosts that only a transfer makes.

    A host with no tenant key is open to everyone. So a host cannot pass from
    one owner's aggregate straight to the next's: in between, it needs one
    whose key names nobody. It stays there, to no effect beside its owner's.
    """
    if not before.settings.host_filter:
        return
    cloud, closing = before.cloud, []
    for host, old in before.ownership.private_hosts.items():
        if new := after.ownership.private_hosts.get(host):
            # If the pre-filter is on as well, heal may have left it open.
            is_closed = any(
                reach.admitted_to(host) is not None for reach in before.reaches
            )
            changes_hands = old.entitled != new.entitled
            if (
                is_closed
                and changes_hands
                and old.entitled.isdisjoint(new.entitled)
            ):
                closing.append(host)
        elif not any(
            p.uuid in after.ownership.private for p in cloud.providers_on[host]
        ):
            # Heal never opens a host, but here every node of it is released.
            for aggregate in cloud.aggregates_with.get(host, ()):
                if cloud.role(aggregate) in (Role.PROJECT, Role.CLOSED):
                    yield changes.to_host(aggregate, host, add=False)
    if closing:
        yield from _close(before, closing)


def without_reopening(cloud: CloudIndex, undo: list[Change]) -> list[Change]:
    """Keep a host closed while an undo hands it back to its former owner."""
    closed = {aggregate.uuid for aggregate in cloud.having_role(Role.CLOSED)}
    hosts = [change for change in undo if change.kind is Kind.HOST]
    going_back = {change.item for change in hosts if change.new}
    kept = {
        change
        for change in hosts
        if change.target in closed and change.old and change.item in going_back
    }
    in_use = {change.target for change in kept}
    return [
        change
        for change in undo
        if change not in kept
        and (change.kind is Kind.HOST or change.target not in in_use)
    ]


def _close(verdicts: Verdicts, hosts: list[str]) -> Iterator[Change]:
    cloud = verdicts.cloud
    closed = next(iter(cloud.having_role(Role.CLOSED)), None)
    if not closed:
        closed = aggregates.not_yet_created(
            aggregates.free_name(aggregates.CLOSED_NAME, cloud.aggregate_names)
        )
        yield changes.to_aggregate(closed, add=True)
    for key, value in (
        (aggregates.MARKER_KEY, aggregates.CLOSED_MARKER),
        (aggregates.TENANT_KEY, _NOBODY),
    ):
        if key not in closed.metadata:
            yield changes.to_key(closed, key, value)
    for host in hosts:
        if host not in closed.hosts:
            yield changes.to_host(closed, host, add=True)
