"""The plan that reverses a run, around what has happened since.

Undo passes the same gate as heal. Its one waiver is that it may bring
back the verdicts that its run changed, on nodes whose entitlement is still
the same. To know those, a journal keeps the cloud as it was before the run.
If Nova's modes have changed since, the old aggregates may give less than they
did. So undo never takes what a project could reach before the run.
"""

from collections.abc import Collection, Iterable
import functools
from typing import NamedTuple

from msgspec.structs import replace

from osc_tenancy.core.access import effects
from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach, SetUp
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.handover import granted_to
from osc_tenancy.core.plan import changes, holds, identity, simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.plan.holds import Because, Hold
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.repairs import hosts, policy
from osc_tenancy.core.state import layers, stored
from osc_tenancy.core.state.aggregates import (
    SETTINGS_MARKER,
    Role,
    is_or_was_a_project,
)
from osc_tenancy.core.state.enforcement import Enforcement
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Provider, Snapshot


class Record(NamedTuple):
    """What a run wrote, or may have, and what it wrote it over."""

    cloud: str
    started_at: str
    settings: Settings
    written: list[Change]
    # None in a journal of format 1: see ``with_inferred_before``.
    before: Snapshot | None


def plan(
    snapshot: Snapshot, record: Record, reviewed: list[Change] | None = None
) -> Plan:
    snapshot = stored.as_in_a_turn(snapshot)
    cloud = CloudIndex(snapshot)
    inverses = _inverses(cloud, _as_of_today(cloud, record))
    inverses = hosts.without_reopening(cloud, inverses)
    verdicts = Verdicts(
        cloud,
        settings_now(snapshot, record),
        [c.new for c in inverses if c.is_tenant_key and c.new],
    )
    inverses = _holding_outdated(verdicts.ownership, record, inverses)
    inverses = policy.rewitnessed(snapshot, inverses)
    return Gate(verdicts, _ReversedEffects(verdicts, record)).judge(
        inverses, reviewed
    )


def unreversed(cloud: CloudIndex, record: Record) -> list[Change]:
    """Return what is left to undo, but for the aggregate of closed hosts."""
    closed = {aggregate.uuid for aggregate in cloud.having_role(Role.CLOSED)}
    inverses = _inverses(cloud, _as_of_today(cloud, record))
    inverses = policy.rewitnessed(cloud.snapshot, inverses)
    return [change for change in inverses if change.aggregate not in closed]


def settings_now(snapshot: Snapshot, record: Record) -> Settings:
    """Judge by the run's settings, unless the cloud now knows better."""
    settings = layers.applied(record.settings, layers.kept_in(snapshot))
    return Enforcement(settings, snapshot).settings


def with_inferred_before(
    record: Record, snapshot: Snapshot, untouched_nodes: Collection[str]
) -> Record:
    """Work out the cloud before a run whose journal does not record it.

    That is the cloud now, with the run reversed. It includes a node only if
    its entitlement is known to be the same as then: the journal says so, or
    the node is among those that Ironic has not changed since.
    """
    cloud, rules = CloudIndex(snapshot), record.settings.rules
    written = identity.resolve(cloud, net(record.written))
    same = set(untouched_nodes)
    for change in written:
        nodes = [change.node] if change.node else []
        if change.kind is Kind.HOST:
            nodes = [*cloud.nodes_of(cloud.providers_on.get(change.item, ()))]
        for uuid in filter(cloud.nodes.__contains__, nodes):
            if rules.claimants(cloud.nodes[uuid]) == change.claimants:
                same.add(uuid)
    inverses = [
        c
        for c in _inverses(cloud, written)
        if not changes.machine_is_gone(cloud, c)
    ]
    before = simulate.snapshot(snapshot, inverses)
    known = tuple(
        provider
        for provider in before.providers
        if provider.uuid not in cloud.node_of
        or cloud.node_of[provider.uuid].uuid in same
    )
    return record._replace(
        written=written, before=replace(before, providers=known)
    )


class _ReversedEffects:
    """Waives a harm if the run that is being undone did the opposite."""

    def __init__(self, now: Verdicts, record: Record) -> None:
        self._now, self._written = now, record.written
        before = record.before or replace(now.cloud.snapshot, providers=())
        numbering = now.cloud.numbering
        self._existed = numbering.set_of(p.id for p in before.projects)
        # Sets of projects compare only if both number the same projects.
        before = replace(before, projects=now.cloud.snapshot.projects)
        self._then = Verdicts(CloudIndex(before), record.settings)
        known = Enforcement(record.settings, before)
        # What a probe saw was in force, even if the run stated other modes.
        self._schedulers = (
            (known.observed,)
            if known.modes_differ and known.observed
            else record.settings.schedulers
        )
        self._modes_are_the_same = _modes(self._schedulers) == _modes(
            now.settings.schedulers
        )
        self._reaches = functools.cache(self._before_and_after)

    def __call__(self, set_up: SetUp, harm: Effect) -> ProjectSet:
        uuid, then = harm.provider.uuid, self._then
        if not (provider := then.cloud.providers.get(uuid)):
            return NOBODY
        before, after = self._reaches(set_up)
        machine, nobody = then.cloud.machine(provider), frozenset[str]()
        found = then.ownership.claimants.get(machine, nobody)
        moved = after.moved.get(uuid)
        left = then.settings.rules.claimants(moved) if moved else found
        # A transfer that was killed may never have reached Ironic.
        if self._now.ownership.claimants.get(machine, nobody) not in (
            left,
            found,
        ):
            return NOBODY
        waived = self._existed & effects.projects(
            then, before, after, provider, harm.shift.reversed
        )
        if harm.shift is not Shift.LEAK_OPENED:
            waived &= ~self._had(set_up, provider)
        return waived

    def _had(self, set_up: SetUp, provider: Provider) -> ProjectSet:
        """Return who rightly reached it before the run, under other modes.

        Under the same modes, undo restores exactly what there was. If they
        were in doubt then, and are known now, they may have changed since.
        """
        had = NOBODY
        if self._modes_are_the_same:
            return had
        for scheduler in self._schedulers:
            if scheduler.modes != set_up.scheduler.modes:
                before, _ = self._reaches(set_up._replace(scheduler=scheduler))
                access = self._then.under(before, provider)
                had |= access.own | access.shared
        return had

    def _before_and_after(self, set_up: SetUp) -> tuple[Reach, Reach]:
        before = Reach(self._then.cloud, set_up)
        return before, simulate.reach(before, net(self._written))


def _modes(schedulers: Iterable[Scheduler]) -> set[tuple[str, ...]]:
    return {tuple(each.modes) for each in schedulers}


def _as_of_today(cloud: CloudIndex, record: Record) -> list[Change]:
    """Point a run's changes at the aggregates that the cloud has now.

    Of the settings aggregate, only the settings come back. Its version,
    counter and probe would be older than those that it has today.
    """
    written = policy.over_defaults(record.before, record.written)
    settings = stored.find(cloud.aggregates.values()) or stored.UNMADE
    old = {
        change.target
        for change in written
        if change.is_marker and SETTINGS_MARKER in (change.old, change.new)
    }
    others, restored = [], []
    for change in net(written):
        if change.is_setting:
            restored.append(change.moved_to(settings.uuid))
        elif change.aggregate not in old:
            others.append(change)
    return identity.resolve(cloud, others) + restored


def net(written: list[Change]) -> list[Change]:
    """Merge the writes to one fact, as when a stale grant was taken back."""
    merged: dict[changes.Fact, Change] = {}
    for change in written:
        first = merged.get(change.fact, change)
        merged[change.fact] = replace(first, new=change.new)
    return [change for change in merged.values() if change.old != change.new]


def _inverses(cloud: CloudIndex, written: list[Change]) -> list[Change]:
    inverses = [
        change.inverted() for change in written if not _is_back(cloud, change)
    ]
    # As in a heal, Ironic comes before Placement, and a node's removals make
    # room for its additions.
    return sorted(
        inverses, key=lambda c: (c.kind is Kind.PROVIDER_TRAIT, bool(c.new))
    )


def _is_back(cloud: CloudIndex, change: Change) -> bool:
    node = cloud.nodes.get(change.target)
    if change.kind is Kind.HOLDER and change.old and node:
        # The same lessee may be back only because it has booted there since.
        return granted_to(node, change.item) == change.old
    return changes.current_value(cloud, change) == change.old


def _holding_outdated(
    ownership: Ownership, record: Record, inverses: list[Change]
) -> list[Change]:
    cloud = ownership.cloud
    before = record.before or replace(cloud.snapshot, nodes=(), projects=())
    had = {n.uuid: record.settings.rules.claimants(n) for n in before.nodes}
    existed = {project.id for project in before.projects}
    coming_back = {
        c.target for c in inverses if c.kind is Kind.AGGREGATE and c.new
    }

    def outdated(change: Change) -> Hold | None:
        if (uuid := change.aggregate) and uuid not in cloud.aggregates:
            if uuid not in coming_back:
                return holds.Gone('aggregate')
            if change.aggregate_name.lower() in cloud.aggregate_names:
                return Because.NAME_TAKEN
        if changes.machine_is_gone(cloud, change):
            return holds.Gone(change.kind.spec.target.noun)
        if changes.current_value(cloud, change) != change.old:
            return Because.VALUE_CHANGED
        is_holder = change.kind is Kind.HOLDER
        now = ownership.claimants.get(change.node or '', change.claimants)
        if (change.new or is_holder) and now not in (
            change.claimants,
            had.get(change.node or ''),
        ):
            return Because.ENTITLEMENT_CHANGED
        if (
            is_holder
            and change.new
            and change.new not in cloud.projects
            and is_or_was_a_project(change.new, existed)
        ):
            return holds.HolderDeleted(change.item)
        return None

    judged = [replace(change, held=outdated(change)) for change in inverses]
    # Undo's own journal must say whom each node is for once it has run.
    holders = [c for c in changes.ready(judged) if c.kind is Kind.HOLDER]
    claimants = {
        node.uuid: ownership.settings.rules.claimants(node)
        for node in simulate.snapshot(cloud.snapshot, holders).nodes
    }
    return [
        replace(
            change,
            claimants=claimants.get(change.node or '', change.claimants),
        )
        for change in judged
    ]
