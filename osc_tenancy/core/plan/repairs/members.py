"""Providers' memberships of Placement aggregates."""

from collections.abc import Iterator

from osc_tenancy.core.access.verdicts import Private
from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.desired import Layout
from osc_tenancy.core.plan.repairs import conditions
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.snapshot import Aggregate, Provider


def draft(layout: Layout) -> Iterator[Change]:
    cloud = layout.cloud
    for uuid, private in layout.survey.private.items():
        current = cloud.aggregates_of(private.provider)
        for aggregate in current:
            if aggregate.name in layout.retiring or (
                layout.settings.prefilter and layout.evicts(aggregate, private)
            ):
                yield _evict(layout, private, aggregate)
        for project, name in layout.joins.get(uuid, {}).items():
            if cloud.by_name.get(name) not in current:
                yield _join(layout, private, project, name)
    for provider in layout.survey.shared:
        yield from _share(layout, provider)


def stays_regardless(
    layout: Layout,
    aggregate: Aggregate,
    provider: Provider,
) -> bool:
    """Is this a member of an aggregate of ours that heal leaves there?"""
    if provider.uuid in layout.survey.private:
        return False
    is_vm_host = provider.uuid not in layout.cloud.node_of
    return bool(
        provider.kind != 'compute'
        or aggregates.other_use(aggregate)
        # Nova keeps a VM host's membership in step with the host list.
        or (is_vm_host and layout.hosts_left(aggregate))
    )


def _evict(
    layout: Layout,
    private: Private,
    aggregate: Aggregate,
) -> Change:
    name, held = aggregate.name, None
    if layout.cloud.role(aggregate) is Role.OPERATORS and (
        use := aggregates.other_use(aggregate)
    ):
        held = (
            f'the aggregate is also {use}: move its tenant keys to another, '
            f'or give --adopt {aggregate.uuid}'
        )
    return Change(
        Stage.FILL,
        Kind.MEMBER,
        private.provider.uuid,
        name,
        old=changes.PRESENT,
        node=private.node.uuid,
        claimants=layout.survey.claimants[private.node.uuid],
        finding=Code.STALE_MEMBER,
        needs=(conditions.made(name),),
        gives=(conditions.cleared(name),),
        held=held,
    )


def _join(layout: Layout, private: Private, project: str, name: str) -> Change:
    existing = layout.cloud.by_name.get(name)
    names_strangers = existing and not (
        layout.cloud.tenants(existing, loosely=True) <= private.allowed
    )
    needs = [conditions.made(name)]
    if names_strangers:
        needs.append(conditions.unkeyed(name))
    return Change(
        Stage.REFILL if names_strangers else Stage.FILL,
        Kind.MEMBER,
        private.provider.uuid,
        name,
        new=changes.PRESENT,
        node=private.node.uuid,
        project=project,
        claimants=layout.survey.claimants[private.node.uuid],
        finding=Code.UNFINISHED,
        needs=tuple(needs),
        gives=(conditions.homed(project),),
    )


def _share(layout: Layout, provider: Provider) -> Iterator[Change]:
    cloud, pool = layout.cloud, layout.survey.pool
    node = min(cloud.nodes_of([provider]), default=None)
    if layout.pool and not (pool and pool.uuid in provider.aggregates):
        yield Change(
            Stage.FILL,
            Kind.MEMBER,
            provider.uuid,
            layout.pool,
            new=changes.PRESENT,
            node=node,
            finding=Code.UNFINISHED if pool else None,
            needs=(conditions.made(layout.pool),),
            gives=(conditions.POOL_FILLED, conditions.in_pool(provider.uuid)),
        )
    for aggregate in cloud.aggregates_of(provider):
        unwanted = aggregate.name in layout.retiring or (
            layout.settings.prefilter and cloud.role(aggregate) is Role.PROJECT
        )
        if unwanted and not stays_regardless(layout, aggregate, provider):
            waits_for = _other_way_in(layout, aggregate)
            yield Change(
                Stage.REFILL if waits_for else Stage.FILL,
                Kind.MEMBER,
                provider.uuid,
                aggregate.name,
                old=changes.PRESENT,
                node=node,
                finding=Code.STALE_MEMBER,
                needs=(conditions.in_pool(provider.uuid), *waits_for),
                gives=(conditions.emptied(aggregate.name),),
            )


def _other_way_in(layout: Layout, aggregate: Aggregate) -> list[str]:
    """Return what its tenants still lack to reach shared capacity."""
    survey = layout.survey
    tenants = layout.cloud.tenants(aggregate, loosely=True)
    unpooled = sorted((tenants & survey.poolable) - survey.pooled)
    lacking = list(map(conditions.keyed, layout.newly_naming(tenants)))
    if layout.pool:
        lacking += map(conditions.pooled, unpooled)
    elif unpooled and layout.settings.unconfined_reach_all:
        lacking.append(conditions.unkeyed(aggregate.name))
    return lacking
