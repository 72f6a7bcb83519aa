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
from typing import NamedTuple, Protocol

import msgspec

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan import prerequisites, simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet, union
from osc_tenancy.core.state.snapshot import Provider

#: Changes of one kind, whose requests are sent side by side.
type Step = list[Change]
#: Cuts its share of some changes into steps.
type _Cut = Callable[[list[Change]], Iterator[Step]]
#: By provider: some projects.
type _Pairs = collections.defaultdict[str, ProjectSet]

_IN_LANES = Kind.MEMBER, Kind.KEY, Kind.HOST, Kind.HOLDER
for _kind in Kind:
    if _kind.spec.alters_reach and _kind not in _IN_LANES:
        raise NotImplementedError(f'{_kind} alters reach, but has no lane')


class Rules(Protocol):
    #: The losses that a project may suffer during a gap.
    gap_losses: Collection[Shift]

    def harms(self, after: Reach, provider: Provider) -> list[Effect]: ...


class Possibility(NamedTuple):
    """One state that the cloud may be in. A write must be safe in all."""

    reach: Reach
    # Nova repeats a change of host in Placement, for one of the host's nodes
    # that we cannot know. Here it is taken to do so for all of them.
    mirrors_hosts: bool = False

    def after(self, step: Step) -> Possibility:
        mirrored = [
            msgspec.structs.replace(
                change, kind=Kind.MEMBER, target=p.uuid, item=change.target
            )
            for change in step
            if self.mirrors_hosts and change.kind is Kind.HOST
            for p in self.reach.cloud.providers_on.get(change.item, ())
        ]
        return self._replace(reach=simulate.reach(self.reach, step + mirrored))


class Order:
    def __init__(
        self, start: list[Possibility], pools: Collection[str], rules: Rules
    ) -> None:
        self._cloud = cloud = start[0].reach.cloud
        self._pools, self._rules = pools, rules
        #: By sharing provider: the VM hosts that get their disk from it.
        self._served_by: dict[str, list[str]] = {}
        for host in cloud.providers.values():
            for disk in host.disk_from:
                self._served_by.setdefault(disk, []).append(host.uuid)
        self._pending: list[Change] = []
        self._subjects: dict[Change, str | None] = {}
        self._already_done: dict[tuple[Shift, str], ProjectSet] = {}
        self.steps: list[Step] = []
        #: Where the steps so far may have led.
        self.states = start
        #: For each change that is put off: the harm that it would do.
        self.harms: dict[Change, Effect] = {}

    def accept_harm_so_far(self) -> None:
        """Blame no step for a gap that a failed write has left open."""
        done = self._already_done
        for shift, provider, projects in self._harms(
            self.states, self._cloud.providers.values()
        ):
            key = shift, provider.uuid
            done[key] = done.get(key, NOBODY) | projects

    def arrange(self, changes: list[Change]) -> None:
        """Put as many of these changes into ``steps`` as is safe."""
        self._pending = changes
        self._subjects = {c: _subject(self._cloud, c) for c in changes}
        self._pool_first()
        while self._pending and (self._round() or self._last_resort()):
            pass

    def _pool_first(self) -> None:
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

    def _round(self) -> bool:
        before = len(self.steps)
        self._offer(self._pending, self._memberships)
        self._offer(self._pending, self._additions)
        self._offer(self._pending, self._removals)
        self._offer(self._pending, self._holders)
        return len(self.steps) > before

    def _last_resort(self) -> bool:
        """Offer apart the changes that may have been put off for another."""
        pending = self._pending
        counts = collections.Counter(
            (change.kind, self._subjects[change]) for change in pending
        )
        several = {kind for (kind, _), count in counts.items() if count > 1}
        in_nova = not several.isdisjoint([Kind.KEY, Kind.HOST])
        joins = _added(pending, Kind.MEMBER)
        additions = _added(pending, Kind.KEY) + _added(pending, Kind.HOST)
        memberships = self._singly(self._memberships)
        if Kind.MEMBER in several and self._offer(pending, memberships):
            return True
        if (in_nova or joins) and additions:
            cuts = self._singly(self._additions), memberships
            if self._offer(additions + joins, *cuts):
                return True
        return in_nova and self._offer(pending, self._singly(self._removals))

    # The lanes. Each step is cut only once the one before it has been judged.

    def _memberships(self, changes: list[Change]) -> Iterator[Step]:
        members = [c for c in changes if c.kind is Kind.MEMBER]
        of_disks = [c for c in members if c.target in self._served_by]
        yield _added(of_disks, Kind.MEMBER)
        yield [c for c in members if c.target not in self._served_by]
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
                    groups[self._subjects[change]].append(change)
                for some in itertools.zip_longest(*groups.values()):
                    yield [change for change in some if change]

        return finer

    def _one_each(self, changes: Iterable[Change]) -> Step:
        """Choose each subject's first key or host to come, or last to go."""
        chosen: dict[str, Change] = {}
        for change in sorted(changes, key=self._precedence, reverse=True):
            if subject := self._subjects[change]:
                chosen.setdefault(subject, change)
        return list(chosen.values())

    def _precedence(self, change: Change) -> tuple[int, bool]:
        """Prefer what closes its subject in every set-up, then the pool."""
        if change.kind is Kind.HOST:
            closes = sum(
                state.reach.admitted_through([change.target]) is not None
                for state in self.states
            )
        else:
            closes = change.value in self._cloud.projects
        return closes, change.target in self._pools

    def _is_open(self, change: Change) -> bool:
        """Is this for a project in no aggregate, or for an open host?"""
        reaches = [state.reach for state in self.states]
        if change.kind is Kind.HOST:
            return any(_host_is_open(each, change.item) for each in reaches)
        has, project = self._cloud.numbering.has, self._subjects[change] or ''
        return any(has(_unconfined(each), project) for each in reaches)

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
            for reach, _ in self.states
        )

    # Judging.

    def _offer(self, changes: list[Change], *cuts: _Cut) -> bool:
        """Take the steps that are safe, with no gap left open. Was any?"""
        start, first = self.states, len(self.steps)
        no_gap_for: _Pairs = collections.defaultdict(int)
        while True:
            gaps: list[Effect] = []
            for cut in cuts:
                for step in cut(changes):
                    gaps += self._take(step, no_gap_for, is_in_gap=bool(gaps))
            if not (refused := self._refused(gaps, start)):
                break
            for gap in refused:
                no_gap_for[gap.provider.uuid] |= gap.projects
            self.states = start
            del self.steps[first:]
        taken = [change for step in self.steps[first:] for change in step]
        for change in taken:
            self.harms.pop(change, None)
        self._pending = _without(self._pending, taken)
        return bool(taken)

    def _take(
        self, step: Step, no_gap_for: _Pairs, is_in_gap: bool
    ) -> list[Effect]:
        """Take as much of a step as does no harm, and return its gaps."""
        while step:
            states = [state.after(step) for state in self.states]
            found = self._harms(states, self._affected(step, states))
            harms = found
            if is_in_gap or step[0].kind in (Kind.KEY, Kind.HOST):
                passing = self._rules.gap_losses
                harms = [h for h in found if h.shift not in passing] + [
                    harm._replace(projects=projects)
                    for harm in found
                    if (
                        projects := harm.projects
                        & no_gap_for[harm.provider.uuid]
                    )
                ]
            if not harms:
                self.steps.append(step)
                self.states = states
                return found
            put_off = self._named_by(harms, step)
            self.harms |= put_off
            step = _without(step, put_off)
        return []

    def _refused(
        self, gaps: list[Effect], start: list[Possibility]
    ) -> list[Effect]:
        """Return the gaps that are still open, or that nothing called for."""
        providers = {gap.provider.uuid: gap.provider for gap in gaps}
        lasting: _Pairs = collections.defaultdict(int)
        for harm in self._harms(self.states, providers.values()):
            lasting[harm.provider.uuid] |= harm.projects
        refused = []
        for shift, provider, projects in gaps:
            needed = union(
                projects
                if _host_is_open(reach, provider.host)
                else _unconfined(reach)
                for reach, _ in (*start, *self.states)
            )
            if wrong := projects & (lasting[provider.uuid] | ~needed):
                refused.append(Effect(shift, provider, wrong))
        return refused

    def _named_by(
        self, harms: list[Effect], step: Step
    ) -> dict[Change, Effect]:
        """Return the changes whose subject a harm names, each with that."""
        cloud, kind = self._cloud, step[0].kind
        named: dict[str | None, Effect] = {}
        seen = NOBODY
        for harm in harms:
            if kind is Kind.KEY:
                # Thousands of providers can name the same projects.
                for project in cloud.numbering.each(harm.projects & ~seen):
                    alone = cloud.numbering.set_of([project])
                    named[project] = harm._replace(projects=alone)
                seen |= harm.projects
            else:
                for subject in _subjects_at(cloud, kind, harm.provider):
                    named.setdefault(subject, harm)
        found = {c: h for c in step if (h := named.get(self._subjects[c]))}
        # A key that closes a host harms projects that no change is about.
        return found or dict.fromkeys(step, harms[0])

    def _affected(
        self, step: Step, states: list[Possibility]
    ) -> Iterable[Provider]:
        """Return the providers whose verdicts a step might change."""
        cloud, kind = self._cloud, step[0].kind
        targets = {change.target for change in step}
        uuids = targets if kind is Kind.MEMBER else set()
        hosts = {c.item for c in step if kind is Kind.HOST}
        if kind is Kind.HOLDER:
            uuids = {
                p.uuid for n in targets for p in cloud.providers_of.get(n, ())
            }
        elif kind is Kind.KEY:
            for (was, _), (now, _) in zip(self.states, states, strict=True):
                if was.unconfined != now.unconfined:
                    return cloud.providers.values()
                hosts.update(*(now.aggregates[a].hosts for a in targets))
                if now.scheduler.prefilter:
                    uuids.update(
                        uuid
                        for uuid, member_of in now.member_of.items()
                        if not targets.isdisjoint(member_of)
                    )
        uuids.update(
            p.uuid for h in hosts for p in cloud.providers_on.get(h, ())
        )
        for disk in uuids & self._served_by.keys():
            uuids.update(self._served_by[disk])
        return [cloud.providers[uuid] for uuid in sorted(uuids)]

    def _harms(
        self, states: list[Possibility], providers: Iterable[Provider]
    ) -> list[Effect]:
        done = self._already_done
        return [
            Effect(shift, provider, new)
            for provider in providers
            for reach, _ in states
            for shift, _, projects in self._rules.harms(reach, provider)
            if (new := projects & ~done.get((shift, provider.uuid), NOBODY))
        ]


def _subject(cloud: CloudIndex, change: Change) -> str | None:
    """Return the project, host, provider or node that a change is about."""
    if change.kind is Kind.KEY:
        projects = cloud.spellings.matches(change.value, loosely=True)
        return min(projects, default=None)
    return change.item if change.kind is Kind.HOST else change.target


def _subjects_at(
    cloud: CloudIndex, kind: Kind, provider: Provider
) -> Iterable[str | None]:
    """Return the subjects whose changes can alter a provider's verdicts."""
    if kind is Kind.MEMBER:
        return provider.uuid, *provider.disk_from
    return [provider.host] if kind is Kind.HOST else cloud.nodes_of([provider])


def _unconfined(reach: Reach) -> ProjectSet:
    return reach.unconfined if reach.scheduler.prefilter else NOBODY


def _host_is_open(reach: Reach, host: str | None) -> bool:
    return reach.scheduler.host_filter and reach.admitted_to(host) is None


def _added(changes: list[Change], kind: Kind) -> list[Change]:
    return [c for c in changes if c.kind is kind and c.new is not None]


def _removed(changes: list[Change], kind: Kind) -> list[Change]:
    return [c for c in changes if c.kind is kind and c.new is None]


def _without(changes: list[Change], some: Iterable[Change]) -> list[Change]:
    gone = set(some)
    return [change for change in changes if change not in gone]
