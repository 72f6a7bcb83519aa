"""The plan that removes all that osc-tenancy has made."""

from collections.abc import Iterator

from osc_tenancy.core.access import effects
from osc_tenancy.core.access.effects import Effect
from osc_tenancy.core.access.reach import SetUp
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import changes, simulate
from osc_tenancy.core.plan.changes import PRESENT, Change, Kind
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import MARKER_KEY, Role
from osc_tenancy.core.state.project_sets import ProjectSet, union
from osc_tenancy.core.state.snapshot import Aggregate
from osc_tenancy.core.state.traits import OwnerTraits


def plan(verdicts: Verdicts, reviewed: list[Change] | None = None) -> Plan:
    removals = [*_aggregates(verdicts), *_traits(verdicts)]
    end = {
        r.set_up: (r, simulate.reach(r, removals)) for r in verdicts.reaches
    }

    def lasts(set_up: SetUp, harm: Effect) -> ProjectSet:
        return effects.projects(
            verdicts, *end[set_up], harm.provider, harm.shift
        )

    # Only the harm that the end state has is asked for. That makes the gate
    # set projects free before it empties the aggregates that confine them.
    judged = Gate(verdicts, lasts).judge(removals, reviewed)
    if not judged.harms:
        return judged
    # Some tangles have no such order. A passing harm is then better than never
    # finishing, but only if the plan does finish.
    forced = Gate(verdicts, lambda _, harm: harm.projects).judge(
        removals, reviewed
    )
    is_held = any(c.held and c.aggregate for c in forced.changes)
    return judged if is_held else forced


def left_with_nothing(judged: Plan) -> ProjectSet:
    """Return the projects that can land somewhere now, and nowhere after."""
    machines = [
        p for p in judged.cloud.providers.values() if p.kind == 'compute'
    ]
    return union(
        union(map(before.projects, machines))
        & ~union(map(after.projects, machines))
        for before, after in judged.before_and_after
    )


def _aggregates(verdicts: Verdicts) -> Iterator[Change]:
    cloud = verdicts.cloud
    for aggregate in cloud.aggregates.values():
        role = cloud.role(aggregate)
        if role is Role.ADOPTED:
            yield changes.to_key(aggregate, MARKER_KEY, None)
        elif role is not Role.OPERATORS or aggregates.holds_settings(
            aggregate
        ):
            yield from _emptying(verdicts, aggregate)
            yield changes.to_aggregate(aggregate, add=False)


def _emptying(verdicts: Verdicts, aggregate: Aggregate) -> Iterator[Change]:
    cloud = verdicts.cloud
    for key, value in sorted(aggregate.metadata.items()):
        if key.startswith((MARKER_KEY, aggregates.TENANT_KEY)):
            project = value if value in cloud.projects else None
            yield changes.to_key(aggregate, key, None, project)
    for host in sorted(aggregate.hosts):
        yield changes.to_host(aggregate, host, add=False)
    for provider in cloud.members(aggregate):
        yield changes.to_member(
            verdicts.ownership, provider, aggregate, add=False
        )


def _traits(verdicts: Verdicts) -> Iterator[Change]:
    cloud = verdicts.cloud
    ours = OwnerTraits(cloud, verdicts.settings)
    stores = [
        *(
            (Kind.NODE_TRAIT, n.uuid, n, n.traits)
            for n in cloud.nodes.values()
        ),
        *(
            (Kind.PROVIDER_TRAIT, uuid, node, cloud.providers[uuid].traits)
            for uuid, node in cloud.node_of.items()
        ),
    ]
    for kind, target, node, traits in stores:
        for trait in sorted(ours.ours_among(traits)):
            yield Change(
                kind,
                target,
                trait,
                PRESENT,
                node=node.uuid,
                project=ours.project_of.get(trait),
                claimants=verdicts.ownership.claimants[node.uuid],
            )
