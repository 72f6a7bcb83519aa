"""The order of writes, and why a run may stop after any request.

Changes are offered in steps, in a fixed order. The gate judges the state at
the end of a step, on a copy of the cloud. If that does harm, the changes whose
subject (a provider, project, host or node) the harm names are put off, and the
rest of the step is judged again. A round goes through three lanes:

=========  ================================================================
Placement  joins of sharing providers; every other provider's memberships,
           in one request each; leaves of sharing providers
Nova       add keys; add hosts; remove keys; remove hosts
Ironic     each node's owner and lessee, in one request
=========  ================================================================

Rounds repeat until one changes nothing. The last resort is to offer one
change for each subject at a time. What is put off even then is held.

Why the end of a step is enough
===============================

A step's requests go side by side, so any subset of them may have landed. But
within a step, the verdict of one project on one provider either depends on a
single request, or can move only one way. So it is always what it was at the
start or what it will be at the end, and both of those have been judged.

* A provider's memberships, and a node's holders, are a single request.
* A VM host with no disk also depends on the memberships of its sharing
  providers. So those never move in the host's step. Their joins are one step,
  which only gives, and their leaves another, which only takes.
* Adding keys or hosts only gives, and removing them only takes, but for three
  cases. A project's first key confines it, and a host's first aggregate closes
  it, so these form a step with one request for each subject. So do the last
  removals, which reverse that. And a key that is replaced, or that the host
  filter reads, affects other projects, so its aggregate has a step to itself.

The one gap
===========

Confining an owner takes two keys, in two requests: the pool's and its own.
Between them it lacks either shared capacity or its own nodes. The pool's key
goes first, so that its VMs keep booting. The same is true in reverse when it
is set free, and of a host that is closed for both an owner and a lessee.

So such a project may lack its own nodes in the middle of Nova's additions, or
of its removals. If it would still lack them at their end, they are offered
again, and this time the loss counts as harm. In the last resort, the additions
may leave the gap for Placement's joins to close: a node cannot join its
owner's aggregate while the key of that still names another project.

An example
==========

Node n3 is in the pool, and has just been given to bolt, which is pooled but
has no aggregate. The plan creates that aggregate, keys it and moves n3.

=====  =======================  ==========================================
Round  Step                     Outcome
=====  =======================  ==========================================
1      move n3                  put off: bolt would lose n3, since its new
                                aggregate has no key yet
1      key bolt's aggregate     goes: the aggregate is empty, and the pool
                                already confines bolt
2      move n3                  goes: bolt keeps n3, and the others lose it
=====  =======================  ==========================================
"""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator
import itertools

from osc_tenancy.core.plan import prerequisites
from osc_tenancy.core.plan.changes import Change, by_target
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.rehearsal import (
    Rehearsal,
    Step,
    host_is_open,
    unconfined,
)
from osc_tenancy.core.state import aggregates

#: Cuts its share of some changes into steps.
type _Cut = Callable[[list[Change]], Iterator[Step]]

# Nova's time to delete keys grows with the square of their number.
_MOST_KEYS_ONE_BY_ONE = 200

# Until they have these markers, what else is written to them means nothing.
_MARKED_FIRST = aggregates.ADOPTED_MARKER, aggregates.SETTINGS_MARKER

_IN_LANES = Kind.MEMBER, Kind.KEY, Kind.HOST, Kind.HOLDER
for _kind in Kind:
    if _kind.spec.alters_reach and _kind not in _IN_LANES:
        raise NotImplementedError(f'{_kind} alters reach, but has no lane')


def arrange(
    rehearsal: Rehearsal, changes: list[Change], pools: Collection[str]
) -> None:
    """Have a rehearsal take as many of the changes to reach as is safe."""
    lanes = _Lanes(rehearsal, [c for c in changes if c.alters_reach], pools)
    lanes.pool_first()
    while lanes.round() or lanes.last_resort():
        pass


class _Lanes:
    def __init__(
        self,
        rehearsal: Rehearsal,
        changes: list[Change],
        pools: Collection[str],
    ) -> None:
        self._rehearsal, self._cloud = rehearsal, rehearsal.cloud
        self._pending, self._pools = changes, pools

    def pool_first(self) -> None:
        """Pool the projects that own nothing, which closes most leaks fast."""
        keys = _added(self._pending, Kind.KEY)
        owners = {c.new for c in keys if c.target not in self._pools}
        keys = [c for c in keys if c.new and c.new not in owners]
        members = [c for c in self._pending if c.kind is Kind.MEMBER]
        joining = {
            c.target for c in members if c.new and c.item in self._pools
        }
        if keys and joining:
            moves = [c for c in members if c.target in joining]
            self._offer(moves, self._memberships)
            self._offer(keys, self._additions)

    def round(self) -> bool:
        before = len(self._pending)
        self._offer(self._pending, self._memberships)
        self._offer(self._pending, self._additions)
        self._offer(self._pending, self._removals)
        self._offer(self._pending, self._holders)
        return len(self._pending) < before

    def last_resort(self) -> bool:
        """Offer apart the changes that may have been put off for another."""
        pending = self._pending
        counts = collections.Counter(
            (change.kind, self._rehearsal.subject(change))
            for change in pending
        )
        # Only a subject with several changes can gain by that.
        several = {kind for (kind, _), count in counts.items() if count > 1}
        in_nova = not several.isdisjoint([Kind.KEY, Kind.HOST])
        joins = _added(pending, Kind.MEMBER)
        additions = _added(pending, Kind.KEY) + _added(pending, Kind.HOST)
        memberships = self._singly(self._memberships)
        if Kind.MEMBER in several and self._offer(pending, memberships):
            return True
        if (in_nova or joins) and additions:
            # The joins come along, since they may close a gap.
            cuts = self._singly(self._additions), memberships
            if self._offer(additions + joins, *cuts):
                return True
        return in_nova and self._offer(pending, self._singly(self._removals))

    def _offer(self, changes: list[Change], *cuts: _Cut) -> bool:
        """Offer steps that must leave no gap open. Was any change taken?"""
        taken = self._rehearsal.offer(
            lambda: (step for cut in cuts for step in cut(changes))
        )
        self._pending = _without(self._pending, taken)
        return bool(taken)

    # The lanes. Each step is cut only once the one before it has been judged.

    def _memberships(self, changes: list[Change]) -> Iterator[Step]:
        members = [c for c in changes if c.kind is Kind.MEMBER]
        disks = self._rehearsal.served_by
        of_disks = [c for c in members if c.target in disks]
        yield _added(of_disks, Kind.MEMBER)
        yield [c for c in members if c.target not in disks]
        yield _removed(of_disks, Kind.MEMBER)

    def _additions(self, changes: list[Change]) -> Iterator[Step]:
        for kind in Kind.KEY, Kind.HOST:
            rest = _added(changes, kind)
            while firsts := self._one_each(filter(self._is_open, rest)):
                yield from self._by_request(firsts)
                rest = _without(rest, firsts)
            yield from self._by_request(rest)

    def _removals(self, changes: list[Change]) -> Iterator[Step]:
        # An adopted aggregate keeps its inexact keys until it has exact ones.
        unfinished = {
            change.target
            for change in _added(self._pending, Kind.KEY)
            if prerequisites.is_adopted(self._cloud, change.target)
        }
        keys = _removed(changes, Kind.KEY)
        for removals in (
            [change for change in keys if change.target not in unfinished],
            _removed(changes, Kind.HOST),
        ):
            lasts = self._one_each(removals)
            yield from self._by_request(_without(removals, lasts))
            yield from self._by_request(lasts)

    def _holders(self, changes: list[Change]) -> Iterator[Step]:
        yield [change for change in changes if change.kind is Kind.HOLDER]

    def _singly(self, cut: _Cut) -> _Cut:
        """Cut each step further, into steps of one change for each subject."""

        def finer(changes: list[Change]) -> Iterator[Step]:
            for step in cut(changes):
                groups = collections.defaultdict(list)
                # Joins are drafted after the leaves that they make safe.
                for change in reversed(step):
                    groups[self._rehearsal.subject(change)].append(change)
                for some in itertools.zip_longest(*groups.values()):
                    yield [change for change in some if change]

        return finer

    def _one_each(self, changes: Iterable[Change]) -> Step:
        """Choose each subject's first key or host to come, or last to go."""
        chosen: dict[str, Change] = {}
        for change in sorted(changes, key=self._precedence, reverse=True):
            if subject := self._rehearsal.subject(change):
                chosen.setdefault(subject, change)
        return list(chosen.values())

    def _precedence(self, change: Change) -> tuple[int, bool]:
        """Prefer what closes its subject in every set-up, then the pool."""
        if change.kind is Kind.HOST:
            closes = sum(
                state.reach.admitted_through([change.target]) is not None
                for state in self._rehearsal.states
            )
        else:
            closes = change.value in self._cloud.projects
        return closes, change.target in self._pools

    def _is_open(self, change: Change) -> bool:
        """Is this for a project in no aggregate, or for an open host?"""
        reaches = [state.reach for state in self._rehearsal.states]
        if change.kind is Kind.HOST:
            return any(host_is_open(each, change.item) for each in reaches)
        has, project = (
            self._cloud.numbering.has,
            self._rehearsal.subject(change) or '',
        )
        return any(has(unconfined(each), project) for each in reaches)

    def _by_request(self, changes: list[Change]) -> Iterator[Step]:
        """Give a step of its own to each request that affects others."""
        steps: dict[str | None, Step] = {None: []}
        for change in changes:
            alone = change.kind is Kind.KEY and self._affects_others(change)
            steps.setdefault(change.target if alone else None, []).append(
                change
            )
        return iter(steps.values())

    def _affects_others(self, key: Change) -> bool:
        return (key.old is not None and key.new is not None) or any(
            reach.scheduler.host_filter
            and key.target in reach.aggregates
            and reach.aggregates[key.target].hosts
            for reach, _ in self._rehearsal.states
        )


def with_lifecycle(ordered: list[Step], ready: list[Change]) -> list[Step]:
    """Create, adopt and store first, and unmark and delete last.

    A witness with no stored value means that the value is lost. So a witness
    comes after its value, and goes before it.
    """
    first: Step = []
    markers: dict[str, Change] = {}
    last: Step = []
    deleting: Step = []
    witnesses = [change for change in ready if change.kind is Kind.WITNESS]
    for change in _without(ready, witnesses):
        if change.alters_reach or change.is_unordered:
            continue
        if change.kind is Kind.AGGREGATE:
            (first if change.new else deleting).append(change)
        elif (change.is_setting and change.new) or (
            change.is_marker and change.new in _MARKED_FIRST
        ):
            first.append(change)
        elif change.is_marker and change.old is None:
            markers[change.target] = change
        else:
            last.append(change)

    middle = []
    for step in ordered:
        # A blank aggregate is known by its name. Its marker shares a request
        # with its first key, without which it would pass for the operator's.
        marking = [markers.pop(c.target) for c in step if c.target in markers]
        if step[0].kind is Kind.HOST:
            middle += [marking, step]
        else:
            middle.append(marking + step)
    last = [*markers.values(), *last]

    for uuid, step in _large_last_removals(middle, deleting).items():
        step += (change for change in last + deleting if change.target == uuid)
        last = [change for change in last if change.target != uuid]
        deleting = [change for change in deleting if change.target != uuid]
    coming = _added(witnesses, Kind.WITNESS)
    going = _removed(witnesses, Kind.WITNESS)
    steps = first, coming, *middle, going, last, deleting
    return [step for step in steps if step]


def _large_last_removals(steps: list[Step], deleting: Step) -> dict[str, Step]:
    """Find the aggregates to delete whole, each with the step to do it in.

    That is the step which takes the last of very many keys. To the scheduler,
    an aggregate with no keys and no hosts is the same as none.
    """
    found = {}
    doomed = {change.target for change in deleting}
    for step in reversed(steps):
        for uuid, its in by_target(step).items():
            if uuid in doomed:
                doomed.remove(uuid)
                keys = [c for c in its if c.kind is Kind.KEY and c.new is None]
                if len(keys) > _MOST_KEYS_ONE_BY_ONE:
                    found[uuid] = step
    return found


def _added(changes: list[Change], kind: Kind) -> list[Change]:
    return [c for c in changes if c.kind is kind and c.new is not None]


def _removed(changes: list[Change], kind: Kind) -> list[Change]:
    return [c for c in changes if c.kind is kind and c.new is None]


def _without(changes: list[Change], some: Iterable[Change]) -> list[Change]:
    gone = set(some)
    return [change for change in changes if change not in gone]
