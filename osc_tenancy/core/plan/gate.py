"""The one gate that every write passes, whichever command planned it.

It holds each change that would

1. let a project reach a private node that it is not entitled to;
2. take a node from a project that is entitled to it; or
3. take shared capacity that a project has through the pool, through the
   operator's aggregates, or by being in no aggregate.

It goes by effect alone, so it makes no difference whether the plan was
narrowed, filtered, loaded from a file or made by undo. A command may waive
the harm that the operator has asked for, but no command plans without the
rules. ``order`` says why the order of the other changes is safe.
"""

import collections
from collections.abc import Callable, Collection, Mapping
import dataclasses
import functools
import itertools

from osc_tenancy.core.access import effects
from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach, SetUp
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import (
    holds,
    limit,
    order,
    prerequisites,
    related,
    review,
    simulate,
)
from osc_tenancy.core.plan.changes import Change, holding, ready
from osc_tenancy.core.plan.holds import Hold
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.rehearsal import Possibility, Rehearsal, Step
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet, union
from osc_tenancy.core.state.snapshot import Provider

#: Returns the projects to which the operator has asked for this harm.
type Waiver = Callable[[SetUp, Effect], ProjectSet]

_MOST_HINTS = 10


@dataclasses.dataclass(frozen=True)
class Plan:
    gate: Gate
    #: Every change, those that are ready in the order that they are made.
    changes: list[Change]
    #: The ready changes to aggregates. Each step waits for the one before.
    steps: list[Step]
    #: The harm that each change would do, if that is why it is held.
    harms: dict[Change, Effect]

    @property
    def cloud(self) -> CloudIndex:
        return self.gate.verdicts.cloud

    @functools.cached_property
    def ready(self) -> list[Change]:
        return ready(self.changes)

    @functools.cached_property
    def before_and_after(self) -> list[tuple[Reach, Reach]]:
        """Return the reach now and at the end, for each set-up."""
        written = [change for step in self.steps for change in step]
        reaches = self.gate.verdicts.reaches if written else []
        return [(each, simulate.reach(each, written)) for each in reaches]

    @functools.cached_property
    def effect(self) -> dict[Shift, effects.Extent]:
        return effects.extents(self.gate.verdicts, self.before_and_after)


def until_stable[T](
    proposal: T, plan: Callable[[T], Plan], revise: Callable[[T, Plan], T]
) -> Plan:
    """Plan again for as long as the gate's answer alters the proposal.

    ``revise`` must only ever move one way, so that this ends.
    """
    while True:
        planned = plan(proposal)
        if (revised := revise(proposal, planned)) == proposal:
            return planned
        proposal = revised


@dataclasses.dataclass(frozen=True)
class Gate:
    verdicts: Verdicts
    waiver: Waiver
    # None for a plan that does not rest on Ironic's and Keystone's data.
    max_revoke: float | None = None
    # What a project may lack between the requests that confine or free it.
    gap_losses: Collection[Shift] = (Shift.OWN_LOST,)
    # The providers that seem shared, but may not be: the limit doubts their
    # release, or a setting that could make them private is lost.
    doubted: frozenset[str] = frozenset()

    def judge(
        self, changes: list[Change], reviewed: list[Change] | None = None
    ) -> Plan:
        """Hold what would do harm, and put the rest in a safe order.

        If a person has ``reviewed`` an earlier plan, hold all else too.
        """
        unapproved, outdated = review.compare(
            self.verdicts.ownership, changes, reviewed
        )
        plan = self.judge_without(unapproved, changes)
        return dataclasses.replace(plan, changes=plan.changes + outdated)

    def judge_without(
        self, unapproved: Mapping[Change, Hold], changes: list[Change]
    ) -> Plan:
        """Judge the changes, and hold those that are not approved.

        That hold comes last, so that it hides no doubt. The gate would
        otherwise refuse changes that it had passed for the review.
        """
        too_many = limit.exceeded(
            self.verdicts, ready(changes), self.max_revoke
        )
        changes = holding(holding(changes, too_many), unapproved)
        doubted = frozenset(
            change.target
            for change in changes
            if change.kind is Kind.MEMBER and holds.is_a_doubt(change.held)
        )
        return dataclasses.replace(self, doubted=doubted).resume(changes)

    def resume(
        self,
        changes: list[Change],
        done: Collection[Change] = (),
        doubtful: Collection[Change] = (),
    ) -> Plan:
        """Judge what is left of a plan, some of which may have been written.

        A ``doubtful`` write failed, but may still have taken effect.
        """
        cloud = self.verdicts.cloud
        changes = prerequisites.of_writing(cloud, changes)
        changes, rehearsal, harms = self._hold_harmful(changes, done, doubtful)
        outcomes = [state.reach for state in rehearsal.states]
        changes = prerequisites.of_deletion(cloud, outcomes, changes)
        in_order = order.with_lifecycle(rehearsal.steps, ready(changes))
        return Plan(
            self,
            [
                *itertools.chain.from_iterable(in_order),
                *(c for c in changes if c.held or c.is_unordered),
            ],
            in_order,
            harms,
        )

    def _hold_harmful(
        self,
        changes: list[Change],
        done: Collection[Change],
        doubtful: Collection[Change],
    ) -> tuple[list[Change], Rehearsal, dict[Change, Effect]]:
        """Return the changes, the rehearsal of those not held, and the harms.

        A hold can make other changes pointless: a new aggregate that gets no
        key, or closing a node that cannot change hands. Holding those too can
        alter what else is safe, so then the rest is rehearsed again.
        """
        cloud = self.verdicts.cloud
        harms: dict[Change, Effect] = {}
        while True:
            rehearsal = self._rehearse(changes, done, doubtful)
            if not (found := rehearsal.harms):
                return changes, rehearsal, harms
            harms |= found
            judged = holding(changes, _holds_for(rehearsal, changes))
            changes = prerequisites.of_writing(cloud, judged)
            a_node_stays = any(change.kind is Kind.HOLDER for change in found)
            if changes == judged and not a_node_stays:
                return changes, rehearsal, harms

    def _rehearse(
        self,
        changes: list[Change],
        done: Collection[Change],
        doubtful: Collection[Change],
    ) -> Rehearsal:
        everything = [*changes, *done, *doubtful]
        rehearsal = Rehearsal(
            self._possibilities(everything, done, doubtful),
            _Rules(self, [*changes, *done]),
        )
        if done or doubtful:
            rehearsal.accept_harm_so_far()
        pools = related.pools(self.verdicts.cloud, everything)
        order.arrange(rehearsal, ready(changes), pools)
        return rehearsal

    def _possibilities(
        self,
        everything: list[Change],
        done: Collection[Change],
        doubtful: Collection[Change],
    ) -> list[Possibility]:
        mirroring = self.verdicts.settings.prefilter and any(
            change.kind is Kind.HOST for change in everything
        )
        # Failed writes of different steps can do together what none does
        # alone, so take each combination of the groups that form a step.
        providers = self.verdicts.cloud.providers.values() if doubtful else ()
        disks = {disk for host in providers for disk in host.disk_from}
        groups = collections.defaultdict(list)
        for change in doubtful:
            in_nova = change.kind in (Kind.KEY, Kind.HOST)
            is_one_way = in_nova or change.target in disks
            adds = change.new is not None if is_one_way else None
            groups[change.kind, adds].append(change)
        histories = [
            [*done, *itertools.chain.from_iterable(some)]
            for size in range(len(groups) + 1)
            for some in itertools.combinations(groups.values(), size)
        ]
        return [
            Possibility(reach, mirrors_hosts).after(written)
            for reach in self.verdicts.reaches
            for mirrors_hosts in ([False, True] if mirroring else [False])
            for written in histories
        ]


def _holds_for(
    rehearsal: Rehearsal, changes: list[Change]
) -> dict[Change, Hold]:
    """Give each harm, with a held change that might have prevented it."""
    held_first = {
        topic: holds.waiting_for(change.held)
        for change in changes
        if change.held
        for topic in related.topics(change)
    }
    found: dict[Change, Hold] = {}
    for change, harm in rehearsal.harms.items():
        hints = related.wanted(rehearsal.cloud, change, harm)
        waits = map(held_first.get, itertools.islice(hints, _MOST_HINTS))
        found[change] = holds.Harmful(
            harm.shift,
            harm.provider.uuid,
            harm.projects,
            rehearsal.without_disk[change],
            next(filter(None, waits), None),
        )
    return found


class _Rules:
    """The three rules, always against the cloud as it was before the run."""

    def __init__(self, gate: Gate, changes: list[Change]) -> None:
        self._verdicts, self._waiver = gate.verdicts, gate.waiver
        self.gap_losses = gate.gap_losses
        cloud = self._cloud = gate.verdicts.cloud
        self._doubted = gate.doubted
        self._before = {r.set_up: r for r in gate.verdicts.reaches}
        #: By provider: who is entitled to it once it has changed hands.
        self._heirs: dict[str, ProjectSet] = {}
        if holders := [c for c in ready(changes) if c.kind is Kind.HOLDER]:
            after = simulate.reach(gate.verdicts.reaches[0], holders)
            for uuid in after.moved:
                heirs = gate.verdicts.entitled(after, cloud.providers[uuid])
                self._heirs[uuid] = heirs or NOBODY
        # A waiver assumes that its node changes hands, and these will not.
        self._staying = {
            provider.uuid
            for change in changes
            if change.kind is Kind.HOLDER and change.held
            for provider in cloud.providers_of.get(change.target, ())
        }

    def harms(self, after: Reach, provider: Provider) -> list[Effect]:
        before, found = self._before[after.set_up], []
        for effect in effects.on(self._verdicts, before, after, provider):
            if not effect.shift.is_harmful:
                continue
            harmed = effect.projects
            if provider.uuid not in self._staying:
                harmed &= ~self._waiver(after.set_up, effect)
            if effect.shift is Shift.SHARED_LOST:
                # A shared node that is being handed to a project counts as
                # that project's own already, so a gap may take it briefly.
                entitled = self._heirs.get(provider.uuid, NOBODY)
                if own := harmed & entitled:
                    found.append(Effect(Shift.OWN_LOST, provider, own))
                harmed &= ~entitled & self._rightly_sharing(before, provider)
            if harmed:
                found.append(Effect(effect.shift, provider, harmed))
        return found

    def _rightly_sharing(
        self, before: Reach, provider: Provider
    ) -> ProjectSet:
        """Return the projects that have a claim to a shared provider."""
        # A claim to a machine that may be private would hold a new project's
        # pool key, and so leave that project every node.
        if provider.uuid in self._doubted:
            return NOBODY
        cloud, routes = self._cloud, before.routes(provider)
        # A released node lingers in its former owner's aggregate. That is no
        # claim to it, unless the former owner is in the pool.
        granted = union(
            projects
            for aggregate, projects in routes
            if aggregate and cloud.role(aggregate) is not Role.PROJECT
        )
        is_left_out = provider.uuid in self._verdicts.left_out
        if is_left_out and before.scheduler.prefilter:
            # It is pinned: only those whom its aggregates name have a claim.
            return granted
        unconfined = union(projects for way, projects in routes if not way)
        return granted | unconfined | cloud.pooled_set
