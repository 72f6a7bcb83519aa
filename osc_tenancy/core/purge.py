"""The plan that removes all that osc-tenancy has made."""

from collections.abc import Iterator, Mapping, Sequence
import dataclasses

from msgspec.structs import replace

from osc_tenancy.core.access import effects
from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach, SetUp
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import changes, holds, simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Gate, Plan, Waiver, until_stable
from osc_tenancy.core.plan.holds import Because
from osc_tenancy.core.plan.kinds import PRESENT, TRAIT_KINDS, Kind
from osc_tenancy.core.plan.repairs import policy
from osc_tenancy.core.state import aggregates, stored
from osc_tenancy.core.state.aggregates import MARKER_KEY, SETTINGS_NAME, Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import ProjectSet, union
from osc_tenancy.core.state.snapshot import Aggregate
from osc_tenancy.core.state.traits import OwnerTraits

# A project may have shared capacity through several aggregates of ours. It
# lacks some from the first key that goes until the last one sets it free.
_GAP_LOSSES = Shift.OWN_LOST, Shift.SHARED_LOST


@dataclasses.dataclass(frozen=True)
class PurgePlan(Plan):
    #: The projects that a whole purge would leave nowhere to boot.
    stranded: ProjectSet


def plan(
    verdicts: Verdicts,
    required: Mapping[str, Sequence[str]],
    reviewed: list[Change] | None = None,
) -> PurgePlan:
    """``required`` has the names of the flavors that require each trait."""
    wanted = _keeping_required_traits(removals(verdicts), required)
    ends = [(r, simulate.reach(r, wanted)) for r in verdicts.reaches]
    stranded = _left_with_nothing(verdicts, ends)

    def sparing(spared: ProjectSet) -> Plan:
        waiver = _lasting_harm(verdicts, ends, spared)
        gate = Gate(verdicts, waiver, gap_losses=_GAP_LOSSES)
        return gate.judge(wanted, reviewed)

    def also_spared(spared: ProjectSet, planned: Plan) -> ProjectSet:
        # What is kept for one project can go on confining another.
        return spared | _left_with_nothing(verdicts, planned.before_and_after)

    judged = _keeping_settings(until_stable(stranded, sparing, also_spared))
    return PurgePlan(
        judged.gate, judged.changes, judged.steps, judged.harms, stranded
    )


def removals(verdicts: Verdicts) -> list[Change]:
    witnesses = sorted(verdicts.cloud.snapshot.witnesses)
    return [
        *_aggregates(verdicts),
        *_traits(verdicts),
        *(policy.to_witness(trait, add=False) for trait in witnesses),
    ]


def spent_settings(cloud: CloudIndex) -> Aggregate | None:
    """Return the settings aggregate if it is the last one of ours.

    It has the counter of writers, so it must outlast the plan's writes.
    """
    found = cloud.aggregates.values()
    if stored.values(found) or any(
        cloud.role(each) is not Role.OPERATORS for each in found
    ):
        return None
    # A run that was killed may have left it without its marker.
    blank = (a for a in found if a.name == SETTINGS_NAME and not a.metadata)
    return stored.find(found) or next(blank, None)


def _keeping_required_traits(
    wanted: list[Change], required: Mapping[str, Sequence[str]]
) -> list[Change]:
    return [
        change.hold(holds.FlavorsNeedTrait(tuple(required[change.item])))
        if change.kind in TRAIT_KINDS and change.item in required
        else change
        for change in wanted
    ]


def _keeping_settings(judged: Plan) -> Plan:
    """Without its settings, the next heal would misjudge what is kept."""
    if not any(c.held and c.aggregate for c in judged.changes):
        return judged
    steps = [
        [c for c in step if not c.is_of_the_settings] for step in judged.steps
    ]
    return dataclasses.replace(
        judged,
        changes=[
            replace(c, held=Because.SETTINGS_NEEDED)
            if c.is_of_the_settings
            else c
            for c in judged.changes
        ],
        steps=[step for step in steps if step],
    )


def _lasting_harm(
    verdicts: Verdicts, ends: list[tuple[Reach, Reach]], spared: ProjectSet
) -> Waiver:
    """Waive the harm that a whole purge leaves, but no loss to the ``spared``.

    Harm along the way is not waived. So the gate sets projects free before it
    empties the aggregates that confine them.
    """
    by_set_up = {before.set_up: (before, after) for before, after in ends}

    def waiver(set_up: SetUp, harm: Effect) -> ProjectSet:
        lasting = effects.projects(
            verdicts, *by_set_up[set_up], harm.provider, harm.shift
        )
        is_a_leak = harm.shift is Shift.LEAK_OPENED
        return lasting if is_a_leak else lasting & ~spared

    return waiver


def _left_with_nothing(
    verdicts: Verdicts, pairs: list[tuple[Reach, Reach]]
) -> ProjectSet:
    """Return who can rightly land somewhere before, and nowhere after."""

    def able(reach: Reach) -> ProjectSet:
        found = (
            verdicts.under(reach, p) for p in reach.cloud.providers.values()
        )
        return union(access.own | access.shared for access in found)

    return union(able(before) & ~able(after) for before, after in pairs)


def _aggregates(verdicts: Verdicts) -> Iterator[Change]:
    cloud = verdicts.cloud
    for aggregate in cloud.aggregates.values():
        role = cloud.role(aggregate)
        if role is Role.ADOPTED:
            yield changes.to_key(aggregate, MARKER_KEY, None)
        elif role is not Role.OPERATORS:
            yield from _emptying(verdicts, aggregate)
            yield changes.to_aggregate(aggregate, add=False)
        elif aggregates.has_settings(aggregate):
            for key in sorted(filter(stored.is_setting, aggregate.metadata)):
                yield changes.to_key(aggregate, key, None)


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
