"""The plan that reverses a run, around what has happened since.

Undo passes the same gate as heal. Its one exception is that it may bring
back the verdicts that its run changed, on nodes whose entitlement is still
the same. To know those, a journal keeps the cloud as it was before the run.
"""

from collections.abc import Collection
import functools
from typing import NamedTuple

from msgspec.structs import replace

from osc_tenancy.core.access import effects
from osc_tenancy.core.access.effects import Effect
from osc_tenancy.core.access.reach import Reach, SetUp
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import changes, identity, simulate
from osc_tenancy.core.plan.changes import TRAIT_KINDS, Change, Kind
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.plan.repairs import closed_hosts
from osc_tenancy.core.state import layers
from osc_tenancy.core.state.enforcement import Enforcement
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Node, Snapshot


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
    cloud = CloudIndex(snapshot)
    inverses = _inverses(cloud, identity.resolve(cloud, _net(record.written)))
    inverses = closed_hosts.without_reopening(cloud, inverses)
    verdicts = Verdicts(
        cloud,
        settings_now(snapshot, record),
        [c.new for c in inverses if c.is_tenant_key and c.new],
    )
    inverses = _holding_outdated(verdicts.ownership, inverses)
    return Gate(verdicts, _RunsEffects(verdicts, record)).judge(
        inverses, reviewed
    )


def settings_now(snapshot: Snapshot, record: Record) -> Settings:
    """Judge by the run's settings, unless the cloud now knows better."""
    settings = layers.applied(record.settings, layers.kept_in(snapshot))
    # Undo neither confines nor pools, so it has no use for that setting.
    return Enforcement(
        replace(settings, confine=frozenset()), snapshot
    ).settings


def with_inferred_before(
    record: Record, snapshot: Snapshot, untouched_nodes: Collection[str]
) -> Record:
    """Work out the cloud before a run whose journal does not hold it.

    That is the cloud now, with the run reversed. It includes a node only if
    its entitlement is known to be the same as then: the journal says so, or
    the node is among those that Ironic has not changed since.
    """
    cloud, rules = CloudIndex(snapshot), record.settings.rules
    written = identity.resolve(cloud, _net(record.written))
    same = set(untouched_nodes)
    for change in written:
        nodes = [change.node] if change.node else []
        if change.kind is Kind.HOST:
            nodes = [*cloud.nodes_of(cloud.providers_on.get(change.item, ()))]
        for uuid in filter(cloud.nodes.__contains__, nodes):
            if rules.claimants(cloud.nodes[uuid]) == change.claimants:
                same.add(uuid)
    inverses = [c for c in _inverses(cloud, written) if not _gone(cloud, c)]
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


class _RunsEffects:
    """Excuses a harm if the run that is being undone did the opposite."""

    def __init__(self, now: Verdicts, record: Record) -> None:
        self._now, self._written = now, record.written
        before = record.before or replace(now.cloud.snapshot, providers=())
        numbering = now.cloud.numbering
        self._existed = numbering.set_of(p.id for p in before.projects)
        # With today's projects, its sets of projects compare with today's.
        before = replace(before, projects=now.cloud.snapshot.projects)
        self._then = Verdicts(CloudIndex(before), record.settings)
        self._reaches = functools.cache(self._before_and_after)

    def __call__(self, set_up: SetUp, harm: Effect) -> ProjectSet:
        uuid, then = harm.provider.uuid, self._then
        if not (provider := then.cloud.providers.get(uuid)):
            return NOBODY
        before, after = self._reaches(set_up)
        left = after.moved.get(uuid) or then.cloud.node_of.get(uuid)
        if _claimants(then, left) != _claimants(
            self._now, self._now.cloud.node_of.get(uuid)
        ):
            return NOBODY
        opposite = harm.shift.reversed
        return self._existed & effects.projects(
            then, before, after, provider, opposite
        )

    def _before_and_after(self, set_up: SetUp) -> tuple[Reach, Reach]:
        before = Reach(self._then.cloud, set_up)
        return before, simulate.reach(before, _net(self._written))


def _claimants(verdicts: Verdicts, node: Node | None) -> frozenset[str]:
    return verdicts.settings.rules.claimants(node) if node else frozenset()


def _net(written: list[Change]) -> list[Change]:
    """Merge the writes to one fact, as when a stale grant was taken back."""
    net: dict[changes.Fact, Change] = {}
    for change in written:
        first = net.get(change.fact, change)
        net[change.fact] = replace(first, new=change.new)
    return [change for change in net.values() if change.old != change.new]


def _inverses(cloud: CloudIndex, written: list[Change]) -> list[Change]:
    inverses = [
        change.inverted()
        for change in written
        if changes.current_value(cloud, change) != change.old
    ]
    # As in a heal, Ironic comes before Placement, and a node's removals make
    # room for its additions.
    return sorted(
        inverses, key=lambda c: (c.kind is Kind.PROVIDER_TRAIT, bool(c.new))
    )


def _holding_outdated(
    ownership: Ownership, inverses: list[Change]
) -> list[Change]:
    cloud = ownership.cloud
    names = {a.name.lower() for a in cloud.aggregates.values()}
    coming_back = {
        c.target for c in inverses if c.kind is Kind.AGGREGATE and c.new
    }

    def outdated(change: Change) -> str | None:
        if (uuid := change.aggregate) and uuid not in cloud.aggregates:
            if uuid not in coming_back:
                return 'the aggregate is gone'
            if change.aggregate_name.lower() in names:
                return 'another aggregate has taken its name'
        if gone := _gone(cloud, change):
            return gone
        if changes.current_value(cloud, change) != change.old:
            return 'someone has changed it since'
        if change.new and change.claimants != ownership.claimants.get(
            change.node or '', change.claimants
        ):
            return "the node's entitlement has changed since"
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


def _gone(cloud: CloudIndex, change: Change) -> str | None:
    if change.kind in (Kind.NODE_TRAIT, Kind.HOLDER):
        return None if change.target in cloud.nodes else 'the node is gone'
    if change.kind is Kind.MEMBER or change.kind in TRAIT_KINDS:
        exists = change.target in cloud.providers
        return None if exists else 'the provider is gone'
    return None
