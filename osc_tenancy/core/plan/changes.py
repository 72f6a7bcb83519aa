"""A change: one fact about the cloud, with its old and its new value.

Changes run in the order of their stages. A change also ``needs`` some named
conditions and ``gives`` others. A condition fails if any change that gives
it is held or fails, and then nothing that needs it is written.
"""

import collections
from collections.abc import Iterable
import enum

import msgspec

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot, Value

PRESENT = 'present'


class Kind(enum.StrEnum):
    """Each comment names the change's target, then its item."""

    AGGREGATE = 'aggregate'  # aggregate name
    KEY = 'key'  # aggregate name, metadata key
    HOST = 'host'  # aggregate name, nova-compute host
    MEMBER = 'member'  # provider UUID, aggregate name
    NODE_TRAIT = 'node-trait'  # node UUID, trait
    PROVIDER_TRAIT = 'provider-trait'  # provider UUID, trait


class Stage(enum.StrEnum):
    """In running order: stopping anywhere opens no leak and takes nothing."""

    CREATE = 'create'
    FILL = 'fill'
    KEY_POOL = 'key-pool'
    KEY = 'key'
    UNKEY = 'unkey'
    ADD_HOSTS = 'add-hosts'
    REMOVE_HOSTS = 'remove-hosts'
    # Keys that are safe to change only once the hosts have left.
    REKEY = 'rekey'
    RETIRE = 'retire'
    # Memberships that are safe to change only once the keys are right.
    REFILL = 'refill'
    UNMARK = 'unmark'
    DELETE = 'delete'
    NODE_TRAITS = 'node-traits'
    PROVIDER_TRAITS = 'provider-traits'


ORDER = {stage: position for position, stage in enumerate(Stage)}
TRAIT_STAGES = Stage.NODE_TRAITS, Stage.PROVIDER_TRAITS


class Change(Value, frozen=True):
    stage: Stage
    kind: Kind
    target: str
    item: str = ''
    # None means absent.
    old: str | None = None
    new: str | None = None
    node: str | None = None
    project: str | None = None
    # Whom the node was private to when this was planned.
    claimants: frozenset[str] = frozenset()
    # What this repairs; None if it only prepares for another change.
    finding: Code | None = None
    needs: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()
    held: str | None = None

    @property
    def fact(self) -> tuple[Kind, str, str]:
        return self.kind, self.target, self.item

    @property
    def aggregate(self) -> str | None:
        if self.stage in TRAIT_STAGES:
            return None
        return self.item if self.kind is Kind.MEMBER else self.target

    def hold(self, reason: str) -> 'Change':
        return msgspec.structs.replace(self, held=self.held or reason)

    def inverted(self) -> 'Change':
        inverse = msgspec.structs.replace(self, old=self.new, new=self.old)
        if self.stage in TRAIT_STAGES:
            return inverse  # Ironic goes before Placement in both directions.
        return msgspec.structs.replace(
            inverse, needs=self.gives, gives=self.needs
        )


def ready(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if not change.held]


def spread_holds(
    changes: list[Change], broken: dict[str, str] | None = None
) -> list[Change]:
    """Hold whatever needs a held change, or a condition in ``broken``."""
    broken = dict(broken or {})
    while True:
        for change in changes:
            if change.held:
                for condition in change.gives:
                    broken.setdefault(condition, change.held)
        if not any(
            not c.held and not broken.keys().isdisjoint(c.needs)
            for c in changes
        ):
            return changes
        changes = [_held_by(change, broken) for change in changes]


def _held_by(change: Change, broken: dict[str, str]) -> Change:
    waits = 'waits for a held change: '
    for condition in change.needs:
        if condition in broken:
            return change.hold(waits + broken[condition].removeprefix(waits))
    return change


def current_value(cloud: CloudIndex, change: Change) -> str | None:
    aggregate = cloud.by_name.get(change.aggregate or '')
    provider = cloud.providers.get(change.target)
    match change.kind:
        case Kind.KEY:
            return aggregate.metadata.get(change.item) if aggregate else None
        case Kind.AGGREGATE:
            present = aggregate is not None
        case Kind.HOST:
            present = aggregate is not None and change.item in aggregate.hosts
        case Kind.MEMBER:
            present = bool(
                aggregate
                and provider
                and aggregate.uuid in provider.aggregates
            )
        case Kind.PROVIDER_TRAIT:
            present = provider is not None and change.item in provider.traits
        case Kind.NODE_TRAIT:
            node = cloud.nodes.get(change.target)
            present = node is not None and change.item in node.traits
    return PRESENT if present else None


def edited(
    items: Iterable[str], edits: dict[str, str | None]
) -> frozenset[str]:
    """Return ``items`` with each edit's item added, or dropped if None."""
    return frozenset(
        item for item in (*items, *edits) if edits.get(item, PRESENT)
    )


def simulate(snapshot: Snapshot, changes: Iterable[Change]) -> Snapshot:
    """Return the snapshot that these changes would leave."""
    replace = msgspec.structs.replace
    edits: dict[Kind, dict[str, dict[str, str | None]]] = {
        kind: collections.defaultdict(dict) for kind in Kind
    }
    for change in changes:
        edits[change.kind][change.target][change.item] = change.new

    by_name = {a.name: a for a in snapshot.aggregates}
    last_id = max((a.id for a in snapshot.aggregates), default=0)
    for new_id, name in enumerate(edits[Kind.AGGREGATE], last_id + 1):
        by_name.setdefault(name, Aggregate(new_id, f'new:{name}', name))
    uuids = {name: aggregate.uuid for name, aggregate in by_name.items()}
    for name, edit in edits[Kind.KEY].items():
        merged = (by_name[name].metadata | edit).items()
        metadata = {key: value for key, value in merged if value is not None}
        by_name[name] = replace(by_name[name], metadata=metadata)
    for name, edit in edits[Kind.HOST].items():
        hosts = edited(by_name[name].hosts, edit)
        by_name[name] = replace(by_name[name], hosts=hosts)
    for name, edit in edits[Kind.AGGREGATE].items():
        if edit[''] is None:
            del by_name[name]

    providers = {p.uuid: p for p in snapshot.providers}
    for uuid, edit in edits[Kind.MEMBER].items():
        by_uuid = {uuids[name]: new for name, new in edit.items()}
        members = edited(providers[uuid].aggregates, by_uuid)
        providers[uuid] = replace(providers[uuid], aggregates=members)
    for uuid, edit in edits[Kind.PROVIDER_TRAIT].items():
        traits = edited(providers[uuid].traits, edit)
        providers[uuid] = replace(providers[uuid], traits=traits)
    nodes = {n.uuid: n for n in snapshot.nodes}
    for uuid, edit in edits[Kind.NODE_TRAIT].items():
        nodes[uuid] = replace(
            nodes[uuid], traits=edited(nodes[uuid].traits, edit)
        )

    return replace(
        snapshot,
        aggregates=tuple(by_name.values()),
        providers=tuple(providers.values()),
        nodes=tuple(nodes.values()),
    )
