"""A change: one fact about the cloud, with its old and its new value.

Previewing, journalling, reading back and undoing are therefore the same for
every kind of change.
"""

from collections.abc import Iterable, Mapping
import enum

import msgspec

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan.holds import Hold
from osc_tenancy.core.state import aggregates, stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.snapshot import Aggregate, Provider, Value

PRESENT = 'present'


class Kind(enum.StrEnum):
    """Each comment names the change's target, then its item."""

    AGGREGATE = 'aggregate'  # aggregate UUID
    KEY = 'key'  # aggregate UUID, metadata key
    HOST = 'host'  # aggregate UUID, nova-compute host
    MEMBER = 'member'  # provider UUID, aggregate UUID
    HOLDER = 'holder'  # node UUID, 'owner' or 'lessee'
    NODE_TRAIT = 'node-trait'  # node UUID, trait
    PROVIDER_TRAIT = 'provider-trait'  # provider UUID, trait


TRAIT_KINDS = frozenset([Kind.NODE_TRAIT, Kind.PROVIDER_TRAIT])
type Fact = tuple[Kind, str, str]


class Change(Value, frozen=True, cache_hash=True):
    kind: Kind
    target: str
    item: str = ''
    # None means absent.
    old: str | None = None
    new: str | None = None
    # For people to read, and for creating the aggregate.
    aggregate_name: str = ''
    node: str | None = None
    project: str | None = None
    # Whom the node was private to when this was planned.
    claimants: frozenset[str] = frozenset()
    # The finding that this repairs; None if it only prepares for another.
    finding: Code | None = None
    held: Hold | None = None

    @property
    def fact(self) -> Fact:
        return self.kind, self.target, self.item

    @property
    def aggregate(self) -> str | None:
        if not self.aggregate_name:
            return None
        return self.item if self.kind is Kind.MEMBER else self.target

    @property
    def is_marker(self) -> bool:
        return self.item == aggregates.MARKER_KEY and self.kind is Kind.KEY

    @property
    def is_tenant_key(self) -> bool:
        return self.kind is Kind.KEY and self.item.startswith(
            aggregates.TENANT_KEY
        )

    @property
    def is_setting(self) -> bool:
        return self.kind is Kind.KEY and stored.is_setting(self.item)

    def hold(self, reason: Hold) -> Change:
        """Return the change as held. An earlier hold stays its reason."""
        return msgspec.structs.replace(self, held=self.held or reason)

    def inverted(self) -> Change:
        return msgspec.structs.replace(self, old=self.new, new=self.old)

    def moved_to(self, aggregate: str) -> Change:
        """Return the same change to the aggregate with this UUID."""
        field = 'item' if self.kind is Kind.MEMBER else 'target'
        return msgspec.structs.replace(self, **{field: aggregate})


def ready(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if not change.held]


def holding(
    changes: Iterable[Change], reasons: Mapping[Change, Hold]
) -> list[Change]:
    return [c.hold(reasons[c]) if c in reasons else c for c in changes]


def to_key(
    aggregate: Aggregate,
    key: str,
    value: str | None,
    project: str | None = None,
    finding: Code | None = None,
) -> Change:
    return Change(
        Kind.KEY,
        aggregate.uuid,
        key,
        aggregate.metadata.get(key),
        value,
        aggregate.name,
        project=project,
        finding=finding,
    )


def to_aggregate(
    aggregate: Aggregate,
    add: bool,
    project: str | None = None,
    finding: Code | None = None,
) -> Change:
    return Change(
        Kind.AGGREGATE,
        aggregate.uuid,
        '',
        *old_and_new(add),
        aggregate.name,
        project=project,
        finding=finding,
    )


def to_host(
    aggregate: Aggregate,
    host: str,
    add: bool,
    finding: Code | None = None,
    project: str | None = None,
    claimants: frozenset[str] = frozenset(),
) -> Change:
    return Change(
        Kind.HOST,
        aggregate.uuid,
        host,
        *old_and_new(add),
        aggregate.name,
        project=project,
        claimants=claimants,
        finding=finding,
    )


def to_member(
    ownership: Ownership,
    provider: Provider,
    aggregate: Aggregate,
    add: bool,
    finding: Code | None = None,
    project: str | None = None,
) -> Change:
    node = ownership.cloud.node_of.get(provider.uuid)
    return Change(
        Kind.MEMBER,
        provider.uuid,
        aggregate.uuid,
        *old_and_new(add),
        aggregate.name,
        node=node.uuid if node else None,
        project=project,
        claimants=ownership.claimants[node.uuid] if node else frozenset(),
        finding=finding,
    )


def old_and_new(add: bool) -> tuple[str | None, str | None]:
    """Return the values of a change that adds something, or removes it."""
    return (None, PRESENT) if add else (PRESENT, None)


def current_value(cloud: CloudIndex, change: Change) -> str | None:
    aggregate = cloud.aggregates.get(change.aggregate or '')
    provider = cloud.providers.get(change.target)
    match change.kind:
        case Kind.KEY:
            return aggregate.metadata.get(change.item) if aggregate else None
        case Kind.HOLDER:
            holder: str | None = getattr(
                cloud.nodes.get(change.target), change.item, None
            )
            return holder
        case Kind.AGGREGATE:
            present = aggregate is not None
        case Kind.HOST:
            present = aggregate is not None and change.item in aggregate.hosts
        case Kind.MEMBER:
            present = bool(
                aggregate and provider and change.item in provider.aggregates
            )
        case Kind.PROVIDER_TRAIT:
            present = provider is not None and change.item in provider.traits
        case Kind.NODE_TRAIT:
            node = cloud.nodes.get(change.target)
            present = node is not None and change.item in node.traits
    return PRESENT if present else None


def edited(items: frozenset[str], changes: Iterable[Change]) -> frozenset[str]:
    """Return a set with each change's item added or removed."""
    result = set(items)
    for change in changes:
        if change.new:
            result.add(change.item)
        else:
            result.discard(change.item)
    return frozenset(result)


def by_target(changes: Iterable[Change]) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.target, []).append(change)
    return groups


def by_kind(changes: Iterable[Change]) -> dict[Kind, list[Change]]:
    groups: dict[Kind, list[Change]] = {kind: [] for kind in Kind}
    for change in changes:
        groups[change.kind].append(change)
    return groups
