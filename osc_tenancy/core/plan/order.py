"""Finding an order of writes in which no write does harm.

Why the order is safe
=====================

Nobody works the order out by hand. Each write is tried on a copy of the
cloud, and is scheduled only if the gate finds no harm in the state that it
leaves. A write that would do harm waits, and is tried again after others
have gone ahead. What still waits when nothing more can go is held. So a run
can stop after any step, and the state that it leaves has been judged.

The writes of one step are sent side by side, so any of them may be the last
to arrive. That is safe too, because a step is one of these:

* Memberships. All of one provider's go in one request, and they change
  nothing for any other provider. The same goes for a node's owner and lessee.
* Additions of keys or hosts, or removals, never both. Each then only gives
  reach or only takes it, so half a step lies between two judged states.
* The exceptions to that, one for each project or host. A project's first key
  confines it and its last key sets it free; a host's first aggregate closes
  it and its last opens it. A key that is replaced, or that the host filter
  reads, affects several projects, so its aggregate gets a step to itself.

One gap cannot be avoided. Confining an owner takes two keys, in two
requests: one on the pool and one on its own aggregate. Between them it lacks
either shared capacity or its own nodes. The pool's key goes first, so that
its VMs keep booting, and only if the second key can follow at once. The same
holds in reverse when undo sets it free, and for a host that is closed for
both an owner and a lessee.

An example
==========

Node n3 is in the pool, and has just been given to bolt, which is pooled but
has no aggregate. The plan creates that aggregate, keys it and moves n3.

=====  =======================  ==========================================
Round  Write tried              Outcome
=====  =======================  ==========================================
1      move n3                  waits: bolt would lose n3, since its new
                                aggregate has no key yet
1      key bolt's aggregate     goes: the aggregate is empty, and the pool
                                already confines bolt
2      move n3                  goes: bolt keeps n3, and the others lose it
=====  =======================  ==========================================

Had bolt been in no aggregate, n3 would have moved in round 1, since bolt
then reaches everything, and its two keys would have followed.
"""

import collections
from collections.abc import Callable, Collection, Iterable
import itertools
from typing import NamedTuple

import msgspec

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan import blame, prerequisites, simulate
from osc_tenancy.core.plan.changes import Change, Kind, by_kind
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.snapshot import Provider

type Step = list[Change]

# What to try together with keys when nothing goes alone, and whether that
# includes removals. A node can join only after its key if that key now names
# another project.
_ENDING_A_GAP = (Kind.HOST, False), (Kind.HOST, True), (Kind.MEMBER, False)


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
        self,
        cloud: CloudIndex,
        start: list[Possibility],
        pools: Collection[str],
        find_harm: Callable[[Reach, Provider], list[Effect]],
    ) -> None:
        self._cloud, self._pools, self._find_harm = cloud, pools, find_harm
        self._on_shared_disk = [
            u for u, p in cloud.providers.items() if p.disk_from
        ]
        self.steps: list[Step] = []
        #: Where the steps so far may have led.
        self.states = start
        #: For each change that waits: the harm that it would do.
        self.harms: dict[Change, Effect] = {}
        # Harm that is already done, and that no further step is blamed for.
        self._known: dict[tuple[Shift, str], ProjectSet] = {}
        # Lockouts that a later key or host must end, with their steps.
        self._gaps: list[tuple[Step, list[Effect]]] = []

    def accept_harm_so_far(self) -> None:
        """After a failed write, a gap may have been left open."""
        self._accept(self._harms(self.states, self._cloud.providers.values()))

    def arrange(self, changes: list[Change]) -> list[Change]:
        """Schedule changes that affect reach; return those that must wait."""
        pending = by_kind(changes)
        self._confine_those_with_no_nodes(pending)
        last_tried: dict[Kind, tuple[int, bool]] = {}
        # A provider's changes are split over two requests only as a last
        # resort, when some of them can never go.
        for split in False, True:
            scheduled = -1
            while scheduled < len(self.steps):
                scheduled = len(self.steps)
                for kind in Kind.MEMBER, Kind.KEY, Kind.HOST, Kind.HOLDER:
                    now = len(self.steps), split and kind is Kind.MEMBER
                    if pending[kind] and last_tried.get(kind) != now:
                        last_tried[kind] = now
                        if kind is Kind.KEY:
                            self._admit_to_hosts(pending)
                        pending[kind] = self._round(kind, pending[kind], split)
                for kind, removals in _ENDING_A_GAP:
                    if scheduled == len(self.steps) and split:
                        self._keys_with(kind, pending, removals)
                if scheduled == len(self.steps) and split:
                    self._removals_one_by_one(pending)
        return [change for each in pending.values() for change in each]

    def _confine_those_with_no_nodes(self, pending: dict[Kind, Step]) -> None:
        """Try the pool first: a few writes there close most of the leaks."""
        keys, members = pending[Kind.KEY], pending[Kind.MEMBER]
        owners = {c.new for c in keys if c.target not in self._pools}
        joining = {
            c.target for c in members if c.new and c.item in self._pools
        }
        first = [
            [c for c in members if c.target in joining],
            [
                c
                for c in keys
                if c.new and c.target in self._pools and c.new not in owners
            ],
        ]
        for some in first if all(first) else ():
            self._take_some(pending, some, split=False)

    def _admit_to_hosts(self, pending: dict[Kind, Step]) -> None:
        """Try adding hosts, and the keys that they need, before removing keys.

        Until then, a stale key may be all that admits an owner to its host.
        """
        keys, hosts = (_additions(pending[k]) for k in (Kind.KEY, Kind.HOST))
        if hosts and keys != pending[Kind.KEY]:
            for some in filter(None, (keys, hosts)):
                self._take_some(pending, some, split=False)

    def _keys_with(
        self, other: Kind, pending: dict[Kind, Step], removals: bool
    ) -> None:
        """Try both at once, since the other may end the gap of a key."""
        keys, others = (
            pending[kind] if removals else _additions(pending[kind])
            for kind in (Kind.KEY, other)
        )
        if keys and others:
            self._take_some(pending, keys + others, split=True)

    def _removals_one_by_one(self, pending: dict[Kind, Step]) -> None:
        """Try apart the removals that were blamed together.

        If two of them keep a node within reach, holding one may be enough.
        """
        for kind in Kind.MEMBER, Kind.KEY, Kind.HOST:
            groups = collections.defaultdict(list)
            for change in pending[kind]:
                if change.new is None and change in self.harms:
                    groups[blame.subject(self._cloud, change)].append(change)
            several = [group for group in groups.values() if len(group) > 1]
            for some in itertools.zip_longest(*several):
                self._take_some(pending, list(filter(None, some)), split=True)

    def _take_some(
        self, pending: dict[Kind, Step], some: Step, split: bool
    ) -> None:
        gone = set(some).difference(self._round(some[0].kind, some, split))
        for kind in {change.kind for change in gone}:
            pending[kind] = [c for c in pending[kind] if c not in gone]

    def _round(self, kind: Kind, changes: Step, split: bool) -> Step:
        """Schedule what can go now, and return what must wait."""
        first = len(self.steps)
        for change in changes:
            self.harms.pop(change, None)
        if kind is Kind.MEMBER:
            self._try(changes, split)
        elif kind is Kind.HOLDER:
            self._try(changes, split=False)
        else:
            self._try_closing_gaps(changes)
        gone = {change for step in self.steps[first:] for change in step}
        for change in gone:
            self.harms.pop(change, None)
        return [change for change in changes if change not in gone]

    def _try_closing_gaps(self, changes: Step) -> None:
        """Try keys or hosts, without those that leave an owner locked out."""
        states, first, known = self.states, len(self.steps), self._known
        while True:
            self._known, self._gaps = dict(known), []
            kinds = by_kind(changes)
            self._add_then_remove(kinds[Kind.KEY])
            self._add_then_remove(kinds[Kind.HOST])
            self._try(kinds[Kind.MEMBER], split=True)
            self._known = known
            if not (culprits := self._behind_open_gaps()):
                return
            self.harms = culprits | self.harms
            changes = [change for change in changes if change not in culprits]
            self.states = states
            del self.steps[first:]

    def _behind_open_gaps(self) -> dict[Change, Effect]:
        providers = {
            harm.provider.uuid: harm.provider
            for _, harms in self._gaps
            for harm in harms
        }
        still: dict[str, ProjectSet] = collections.defaultdict(int)
        for harm in self._harms(self.states, providers.values()):
            still[harm.provider.uuid] |= harm.projects
        culprits: dict[Change, Effect] = {}
        for step, harms in self._gaps:
            lasting = [
                harm._replace(projects=projects)
                for harm in harms
                if (projects := harm.projects & still[harm.provider.uuid])
            ]
            culprits |= blame.culprits(self._reaches, step, lasting)
        return culprits

    def _add_then_remove(self, changes: Step) -> None:
        # The pool's key is a project's first to come and its last to go.
        changes = sorted(changes, key=lambda c: c.target not in self._pools)
        subjects = {c: blame.subject(self._cloud, c) for c in changes}

        def one_each(some: Step) -> Step:
            chosen: dict[str | None, Change] = {}
            for change in some:
                if subjects[change]:
                    chosen.setdefault(subjects[change], change)
            return list(chosen.values())

        additions = _additions(changes)
        added: set[Change] = set()
        firsts = [c for c in additions if self._is_open(c, subjects[c])]
        while step := one_each(firsts):
            added.update(self._send(step))
            closed, tried = {subjects[c] for c in added}, set(step)
            additions = [c for c in additions if c not in tried]
            firsts = [
                c
                for c in firsts
                if c not in tried and subjects[c] not in closed
            ]
        added.update(self._send(additions))

        unfinished = {
            change.target
            for change in changes
            if change.new is not None
            and change not in added
            and prerequisites.is_adopted(self._cloud, change.target)
        }
        removals = [
            c for c in changes if c.new is None and c.target not in unfinished
        ]
        lasts = dict.fromkeys(one_each(removals))
        self._send([change for change in removals if change not in lasts])
        self._send(list(lasts))

    def _is_open(self, change: Change, subject: str | None) -> bool:
        """Is this for a project in no aggregate, or for an open host?"""
        return subject is not None and any(
            reach.admitted_to(subject) is None
            if change.kind is Kind.HOST
            else reach.scheduler.prefilter
            and self._cloud.numbering.has(reach.unconfined, subject)
            for reach in self._reaches
        )

    def _send(self, changes: Step) -> Step:
        """Try keys or hosts, in as few steps as is safe; return what went."""
        steps: dict[str | None, Step] = {None: []}
        for change in changes:
            alone = change.kind is Kind.KEY and self._affects_others(change)
            steps.setdefault(change.target if alone else None, []).append(
                change
            )
        return [c for step in steps.values() for c in self._try(step, True)]

    def _affects_others(self, key: Change) -> bool:
        return (key.old is not None and key.new is not None) or any(
            reach.scheduler.host_filter
            and key.target in reach.aggregates
            and reach.aggregates[key.target].hosts
            for reach in self._reaches
        )

    def _try(self, step: Step, split: bool) -> Step:
        """Schedule as much of a step as does no harm, and return that."""
        while step:
            states = [state.after(step) for state in self.states]
            harms = self._harms(states, self._affected(step, states))
            gaps = []
            if all(change.kind in (Kind.KEY, Kind.HOST) for change in step):
                gaps = [h for h in harms if h.shift is Shift.OWN_LOST]
                harms = [h for h in harms if h.shift is not Shift.OWN_LOST]
            if not harms:
                self.steps.append(step)
                self.states = states
                self._gaps.append((step, gaps))
                self._accept(gaps)
                break
            culprits = blame.culprits(self._reaches, step, harms, split)
            for change, harm in culprits.items():
                self.harms.setdefault(change, harm)
            step = [change for change in step if change not in culprits]
        return step

    def _affected(
        self, step: Step, states: list[Possibility]
    ) -> Iterable[Provider]:
        """Return the providers whose verdicts a step might change."""
        cloud = self._cloud
        uuids = {c.target for c in step if c.kind is Kind.MEMBER}
        uuids.update(
            p.uuid
            for c in step
            if c.kind is Kind.HOLDER
            for p in cloud.providers_of.get(c.target, ())
        )
        hosts = {c.item for c in step if c.kind is Kind.HOST}
        keyed = {c.target for c in step if c.kind is Kind.KEY}
        for before, (after, _) in zip(self._reaches, states, strict=True):
            if before.unconfined != after.unconfined:
                return cloud.providers.values()
            hosts.update(*(after.aggregates[uuid].hosts for uuid in keyed))
            if keyed and after.scheduler.prefilter:
                uuids.update(
                    uuid
                    for uuid, member_of in after.member_of.items()
                    if not keyed.isdisjoint(member_of)
                )
        uuids.update(
            p.uuid for h in hosts for p in cloud.providers_on.get(h, ())
        )
        uuids.update(self._on_shared_disk)
        return [cloud.providers[uuid] for uuid in sorted(uuids)]

    def _harms(
        self, states: list[Possibility], providers: Iterable[Provider]
    ) -> list[Effect]:
        found = []
        for provider in providers:
            for state in states:
                for harm in self._find_harm(state.reach, provider):
                    known = self._known.get(
                        (harm.shift, provider.uuid), NOBODY
                    )
                    if new := harm.projects & ~known:
                        found.append(Effect(harm.shift, provider, new))
        return found

    def _accept(self, harms: list[Effect]) -> None:
        for shift, provider, projects in harms:
            key = shift, provider.uuid
            self._known[key] = self._known.get(key, NOBODY) | projects

    @property
    def _reaches(self) -> list[Reach]:
        return [state.reach for state in self.states]


def _additions(changes: Step) -> Step:
    return [change for change in changes if change.new is not None]
