"""Trying steps on a copy of the cloud, and keeping what does no harm.

``order`` chooses the steps, and says why this is enough to make them safe.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Mapping
import functools
from typing import NamedTuple, Protocol

import msgspec

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.changes import Change, by_target
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet, union
from osc_tenancy.core.state.snapshot import Provider

#: Changes whose requests are sent side by side.
type Step = list[Change]
#: By provider: some projects.
type _Pairs = collections.defaultdict[str, ProjectSet]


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


class Rehearsal:
    def __init__(self, start: list[Possibility], rules: Rules) -> None:
        self.cloud = cloud = start[0].reach.cloud
        self._rules = rules
        self._already_done: dict[tuple[Shift, str], ProjectSet] = {}
        #: Returns the project, host, provider or node that a change is about.
        self.subject = functools.cache(functools.partial(_subject, cloud))
        #: By sharing provider: the VM hosts that get their disk from it.
        self.served_by: dict[str, list[str]] = {}
        for host in cloud.providers.values():
            for disk in host.disk_from:
                self.served_by.setdefault(disk, []).append(host.uuid)
        #: The steps that have been taken.
        self.steps: list[Step] = []
        #: Where the steps so far may have led.
        self.states = start
        #: For each change that is put off: the harm that it would do.
        self.harms: dict[Change, Effect] = {}
        #: Of the projects in that harm, those left without a shared disk.
        self.without_disk: dict[Change, ProjectSet] = {}

    def accept_harm_so_far(self) -> None:
        """Blame no step for a gap that a failed write has left open."""
        done = self._already_done
        for shift, provider, projects in self._harms(
            self.states, self.cloud.providers.values()
        ):
            key = shift, provider.uuid
            done[key] = done.get(key, NOBODY) | projects

    def offer(self, steps: Callable[[], Iterable[Step]]) -> list[Change]:
        """Take what is safe of some steps, and return the changes taken.

        Each step has changes of one kind. If they would leave a gap open,
        ``steps`` is called again, and the gap then counts as harm.
        """
        start, first = self.states, len(self.steps)
        no_gap_for: _Pairs = collections.defaultdict(int)
        while True:
            gaps: list[Effect] = []
            for step in steps():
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
        return taken

    def _take(
        self, step: Step, no_gap_for: _Pairs, is_in_gap: bool
    ) -> list[Effect]:
        """Take as much of a step as does no harm, and return its gaps."""
        while step:
            states = [state.after(step) for state in self.states]
            found = self._harms(states, self._affected(step, states))
            harms = found
            # Only Nova's writes open a gap, but any may be made within one.
            if is_in_gap or step[0].kind in (Kind.KEY, Kind.HOST):
                harms = self._beyond_gaps(found, no_gap_for)
            if not harms:
                self.steps.append(step)
                self.states = states
                return found
            put_off = self._named_by(harms, step)
            self.harms |= put_off
            for change, (_, host, harmed) in put_off.items():
                self.without_disk[change] = union(
                    harmed & ~reach.with_disk(host) for reach, _ in states
                )
            step = [change for change in step if change not in put_off]
        return []

    def _beyond_gaps(
        self, found: list[Effect], no_gap_for: _Pairs
    ) -> list[Effect]:
        harms = [h for h in found if h.shift not in self._rules.gap_losses]
        for shift, provider, projects in found:
            if refused := projects & no_gap_for[provider.uuid]:
                harms.append(Effect(shift, provider, refused))
        return harms

    def _refused(
        self, gaps: list[Effect], start: list[Possibility]
    ) -> list[Effect]:
        """Return the gaps that are still open, or that nothing called for.

        A gap is called for only if the project is unconfined, or the host is
        open, at the start or at the end.
        """
        providers = {gap.provider.uuid: gap.provider for gap in gaps}
        lasting: _Pairs = collections.defaultdict(int)
        for harm in self._harms(self.states, providers.values()):
            lasting[harm.provider.uuid] |= harm.projects
        refused = []
        for shift, provider, projects in gaps:
            needed = union(
                projects
                if host_is_open(reach, provider.host)
                else unconfined(reach)
                for reach, _ in (*start, *self.states)
            )
            if wrong := projects & (lasting[provider.uuid] | ~needed):
                refused.append(Effect(shift, provider, wrong))
        return refused

    def _named_by(
        self, harms: list[Effect], step: Step
    ) -> dict[Change, Effect]:
        """Return the changes whose subject a harm names, each with that."""
        kind, member_of = step[0].kind, self.states[0].reach.member_of
        if kind is Kind.KEY:
            # A project may have thousands of keys, so look first for those
            # whose aggregate has the provider in it.
            found = self._keys_named_by(
                harms, by_target(step), lambda uuid: member_of[uuid]
            ) or self._keys_named_by(harms, {'': step}, lambda _: [''])
        else:
            named: dict[str | None, Effect] = {}
            for harm in harms:
                for subject in _subjects_at(self.cloud, kind, harm.provider):
                    named.setdefault(subject, harm)
            found = {c: h for c in step if (h := named.get(self.subject(c)))}
        # A key that closes a host harms projects that no change is about.
        return found or dict.fromkeys(step, harms[0])

    def _keys_named_by(
        self,
        harms: list[Effect],
        groups: Mapping[str, list[Change]],
        groups_at: Callable[[str], Iterable[str]],
    ) -> dict[Change, Effect]:
        """Return the keys of each project harmed at one of their providers."""
        numbering = self.cloud.numbering
        # Thousands of harms can name the same projects, so each is named once.
        unnamed = {
            group: numbering.set_of(self.subject(key) or '' for key in keys)
            for group, keys in groups.items()
        }
        named: dict[tuple[str, str | None], Effect] = {}
        for shift, provider, projects in harms:
            for group in groups_at(provider.uuid):
                if harmed := projects & unnamed.get(group, NOBODY):
                    unnamed[group] &= ~harmed
                    for project in numbering.each(harmed):
                        alone = numbering.set_of([project])
                        named[group, project] = Effect(shift, provider, alone)
        return {
            key: harm
            for group, keys in groups.items()
            for key in keys
            if (harm := named.get((group, self.subject(key))))
        }

    def _affected(
        self, step: Step, states: list[Possibility]
    ) -> Iterable[Provider]:
        """Return the providers whose verdicts a step might change."""
        cloud, kind = self.cloud, step[0].kind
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
        for disk in uuids & self.served_by.keys():
            uuids.update(self.served_by[disk])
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


def unconfined(reach: Reach) -> ProjectSet:
    """Return the projects that a first key would confine."""
    return reach.unconfined if reach.scheduler.prefilter else NOBODY


def host_is_open(reach: Reach, host: str | None) -> bool:
    """Would a first aggregate with a tenant key close this host?"""
    return reach.scheduler.host_filter and reach.admitted_to(host) is None
