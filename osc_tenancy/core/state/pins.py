"""Machines that the operator's aggregates pin to tenants.

The commonest use of ``filter_tenant_id`` is to keep VM hosts for a customer.
So a machine that has no owner in Ironic may still be somebody's.
"""

from collections.abc import Iterable

from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Provider

# It keeps a dedicated host private when its aggregate names no live project.
_NOBODY = frozenset(['nobody'])


def dedicating(
    cloud: CloudIndex, settings: Settings, host: Provider
) -> list[Aggregate]:
    """Return the dedicated aggregates that have a VM host.

    This goes by Nova's list of hosts, since Placement's members can drift.
    """
    return [
        aggregate
        for aggregate in _listing(cloud, host)
        if aggregate.uuid in settings.dedicated_aggregates
    ]


def claimants(
    cloud: CloudIndex, settings: Settings, host: Provider
) -> frozenset[str]:
    """Return the IDs that a VM host is private to; none if it is shared."""
    if not (found := dedicating(cloud, settings, host)):
        return frozenset()
    return frozenset().union(*map(cloud.meant_by, found)) or _NOBODY


def pinned(
    cloud: CloudIndex, settings: Settings, shared: Iterable[Provider]
) -> dict[str, list[Aggregate]]:
    """Return the aggregates that pin each of these providers, if any do."""
    pinning = {
        aggregate.uuid
        for aggregate in cloud.having_role(Role.OPERATORS, Role.ADOPTED)
        if aggregate.uuid not in settings.shared_aggregates
        and not aggregates.is_reservation(aggregate)
        and cloud.meant_by(aggregate)
    }
    found = {}
    for provider in shared if pinning else ():
        its = set(provider.aggregates)
        if provider.uuid not in cloud.node_of:
            its.update(each.uuid for each in _listing(cloud, provider))
        if uuids := sorted(its & pinning):
            found[provider.uuid] = [cloud.aggregates[u] for u in uuids]
    return found


def _listing(cloud: CloudIndex, host: Provider) -> list[Aggregate]:
    """Return the operator's aggregates that list a VM host."""
    return [
        aggregate
        # Unless Nova was asked, assume the usual: the two names are the same.
        for aggregate in cloud.aggregates_with.get(host.host or host.name, ())
        if cloud.role(aggregate) in (Role.OPERATORS, Role.ADOPTED)
    ]
