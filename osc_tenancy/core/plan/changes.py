"""A change: one fact about the cloud, with its old and its new value.

Previewing, journalling, reading back and undoing are therefore the same for
every kind of change. ``kinds`` has what differs.
"""

from collections.abc import Iterable, Mapping

import msgspec

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan.holds import Hold
from osc_tenancy.core.plan.kinds import PRESENT, Kind, Target
from osc_tenancy.core.state import aggregates, stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.snapshot import Aggregate, Provider, Value

type Fact = tuple[Kind, str, str]

_OF_ZONES = Code.ZONE_INCOMPLETE, Code.DEFAULT_ZONE_INCOMPLETE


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
    # Whom the machine was private to when this was planned.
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
        return (
            self.item if self.kind.spec.item_is_an_aggregate else self.target
        )

    @property
    def machine(self) -> str | None:
        """Return the node that this is for, or else the provider."""
        is_a_provider = self.kind.spec.target is Target.PROVIDER
        return self.node or (self.target if is_a_provider else None)

    @property
    def value(self) -> str:
        """Return the value that is set, or else the one that is removed."""
        return self.new or self.old or ''

    @property
    def alters_reach(self) -> bool:
        if self.kind is Kind.KEY:
            return self.is_tenant_key
        return self.kind.spec.alters_reach

    @property
    def is_unordered(self) -> bool:
        """Can it be written beside a plan's steps, as a trait can?"""
        spec = self.kind.spec
        return not spec.alters_reach and spec.target.is_a_machine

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

    @property
    def is_for_a_zone(self) -> bool:
        """Is this a membership that says nothing of who holds the node?"""
        return self.finding in _OF_ZONES

    @property
    def is_of_the_settings(self) -> bool:
        return self.is_setting or self.kind is Kind.WITNESS

    def hold(self, reason: Hold) -> Change:
        """Return the change as held. An earlier hold stays its reason."""
        return msgspec.structs.replace(self, held=self.held or reason)

    def inverted(self) -> Change:
        return msgspec.structs.replace(self, old=self.new, new=self.old)

    def moved_to(self, aggregate: str) -> Change:
        """Return the same change to the aggregate with this UUID."""
        field = 'item' if self.kind.spec.item_is_an_aggregate else 'target'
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
        claimants=ownership.claimants.get(
            ownership.cloud.machine(provider), frozenset()
        ),
        finding=finding,
    )


def old_and_new(add: bool) -> tuple[str | None, str | None]:
    """Return the values of a change that adds something, or removes it."""
    return (None, PRESENT) if add else (PRESENT, None)


def current_value(cloud: CloudIndex, change: Change) -> str | None:
    spec = change.kind.spec
    record = spec.target.find(cloud, change.target)
    # Placement keeps the UUID of a deleted aggregate, which means nothing.
    if spec.item_is_an_aggregate and change.item not in cloud.aggregates:
        return None
    return spec.shape.read(record, change.item) if record else None


def machine_is_gone(cloud: CloudIndex, change: Change) -> bool:
    """Has the node or the provider that a change targets been deleted?"""
    target = change.kind.spec.target
    return target.is_a_machine and not target.find(cloud, change.target)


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
