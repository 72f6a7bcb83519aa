"""The part of the cloud that a plan names or affects.

Saved plans and journals store it. It gives people the names behind the IDs,
and lets undo work out exactly which verdicts a run changed.
"""

from msgspec.structs import replace

from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def of(plan: Plan) -> Snapshot:
    cloud, extents = plan.cloud, plan.effect.values()
    uuids = {change.target for change in plan.changes}
    uuids.update(*(extent.providers for extent in extents))
    uuids.update(*(p.disk_from for p in cloud.providers.values()))
    providers = [p for p in cloud.providers.values() if p.uuid in uuids]
    nodes = cloud.nodes_of(providers).union(
        uuids, (change.node for change in plan.changes)
    )
    projects = {change.project for change in plan.changes}
    projects.update(c.old for c in plan.changes if c.kind is Kind.HOLDER)
    projects.update(*(extent.counts for extent in extents))
    named = {change.aggregate for change in plan.changes}
    named.update(plan.gate.verdicts.settings.dedicated_aggregates)
    getting_hosts = {c.target for c in plan.changes if c.kind is Kind.HOST}

    def cut(aggregate: Aggregate) -> Aggregate:
        """Drop the keys of projects that the plan does not concern."""
        # Any tenant key closes a host, so an aggregate with hosts keeps all.
        if aggregate.hosts or aggregate.uuid in getting_hosts:
            return aggregate
        metadata = {
            key: value
            for key, value in aggregate.metadata.items()
            if not key.startswith(aggregates.TENANT_KEY)
            or not projects.isdisjoint(cloud.spellings.matches(value, True))
        }
        return replace(aggregate, metadata=metadata)

    return replace(
        cloud.snapshot,
        projects=tuple(p for p in cloud.projects.values() if p.id in projects),
        nodes=tuple(
            replace(node, traits=frozenset(), instance=None)
            for node in cloud.nodes.values()
            if node.uuid in nodes
        ),
        providers=tuple(replace(p, instances=()) for p in providers),
        aggregates=tuple(
            aggregate
            for aggregate in map(cut, cloud.aggregates.values())
            if aggregate.uuid in named
            or aggregates.tenant_keys(aggregate)
            or aggregates.required_traits(aggregate)
            or aggregates.zone_of(aggregate)
            or aggregates.has_settings(aggregate)
        ),
    )
