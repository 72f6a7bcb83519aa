"""Providers' memberships of aggregates, in Placement."""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code, Found
from osc_tenancy.core.plan import changes, holds
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import DesiredState
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.ownership import Ownership, PrivateNode
from osc_tenancy.core.state.snapshot import Aggregate, Provider

_LEAKS = Code.FOREIGN_GRANT, Code.NODE_IN_POOL
_LOCKOUTS = Code.NODE_UNREACHABLE, Code.VALUE_UNMATCHED


def draft(desired: DesiredState, found: Found) -> Iterator[Change]:
    for private in desired.ownership.private.values():
        yield from _private(desired, found, private)
    for provider in desired.ownership.shared:
        yield from _shared(desired, found, provider)
    for provider in desired.cloud.providers.values():
        if provider.kind == 'other':
            yield from _leave_ours(desired, provider, Role.PROJECT, Role.POOL)


def confining(
    desired: DesiredState, found: Found, project: str
) -> Code | None:
    """Return the finding that a project's first aggregate is to repair."""
    code = Code.UNCONFINED_PROJECTS
    unconfined = code in found.codes and project not in desired.cloud.confined
    return code if unconfined else None


def leaving(
    ownership: Ownership,
    provider: Provider,
    aggregate: Aggregate,
    finding: Code | None = None,
) -> Change:
    """Take a provider out, unless it would lose more than a tenant by that."""
    cloud, uuid = ownership.cloud, aggregate.uuid
    change = changes.to_member(ownership, provider, aggregate, False, finding)
    if cloud.role(aggregate) is Role.OPERATORS and uuid in cloud.other_uses:
        return change.hold(holds.OtherUse(uuid, cloud.other_uses[uuid]))
    return change


def _private(
    desired: DesiredState, found: Found, private: PrivateNode
) -> Iterator[Change]:
    provider, uuid = private.provider, private.provider.uuid
    for aggregate in desired.cloud.aggregates_of(provider):
        if aggregate.uuid in desired.retiring or (
            desired.settings.prefilter and desired.evicts(aggregate, private)
        ):
            leak = found.cause(uuid, *_LEAKS, through=aggregate)
            yield leaving(
                desired.ownership,
                provider,
                aggregate,
                leak or Code.STALE_MEMBER,
            )
    for project, aggregate in desired.joins.get(uuid, {}).items():
        if aggregate.uuid not in provider.aggregates:
            finding = (
                found.cause(uuid, *_LOCKOUTS, project=project)
                or confining(desired, found, project)
                # The owner needs it once the node leaves a leaky aggregate.
                or found.cause(uuid, *_LEAKS)
                or Code.UNFINISHED
            )
            yield changes.to_member(
                desired.ownership, provider, aggregate, True, finding, project
            )


def _shared(
    desired: DesiredState, found: Found, provider: Provider
) -> Iterator[Change]:
    pool = desired.pool
    if (
        pool
        and pool.uuid not in provider.aggregates
        and desired.is_for_the_pool(provider)
    ):
        finding = found.cause(provider.uuid, Code.POOL_INCOMPLETE) or (
            Code.UNFINISHED if desired.cloud.pool else None
        )
        yield changes.to_member(
            desired.ownership, provider, pool, True, finding
        )
    roles = [Role.PROJECT] if desired.settings.prefilter else []
    yield from _leave_ours(desired, provider, *roles)


def _leave_ours(
    desired: DesiredState, provider: Provider, *roles: Role
) -> Iterator[Change]:
    """Take a provider out of retiring aggregates, and those of these roles."""
    for aggregate in desired.cloud.aggregates_of(provider):
        if (
            aggregate.uuid in desired.retiring
            or desired.cloud.role(aggregate) in roles
        ) and not desired.keeps_member(aggregate, provider):
            yield changes.to_member(
                desired.ownership,
                provider,
                aggregate,
                False,
                Code.STALE_MEMBER,
            )
