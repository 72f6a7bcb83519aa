"""What changes would leave, worked out without making them."""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan.changes import Change, by_kind, by_target
from osc_tenancy.core.plan.kinds import Kind, Target
from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Provider,
    Snapshot,
    Value,
)


def snapshot(before: Snapshot, changes: Iterable[Change]) -> Snapshot:
    kinds = by_kind(changes)
    found = {aggregate.uuid: aggregate for aggregate in before.aggregates}
    last_id = max((a.id for a in before.aggregates), default=0)
    for number, change in enumerate(kinds[Kind.AGGREGATE], last_id + 1):
        if change.new:
            made = Aggregate(number, change.target, change.aggregate_name)
            found.setdefault(made.uuid, made)
    found |= _edited_aggregates(kinds, found)
    for change in kinds[Kind.AGGREGATE]:
        if not change.new:
            found.pop(change.target, None)

    providers = {p.uuid: p for p in before.providers}
    providers |= _edited(kinds, Target.PROVIDER, lambda c: providers[c.target])
    nodes = {n.uuid: n for n in before.nodes}
    nodes |= _edited(kinds, Target.NODE, lambda c: nodes[c.target])
    whole = _edited(kinds, Target.CLOUD, lambda _: before)
    return replace(
        next(iter(whole.values()), before),
        aggregates=tuple(found.values()),
        providers=tuple(providers.values()),
        nodes=tuple(nodes.values()),
    )


def reach(before: Reach, changes: Iterable[Change]) -> Reach:
    cloud = before.cloud
    kinds = {k: c for k, c in by_kind(changes).items() if k.spec.alters_reach}

    def provider(change: Change) -> Provider:
        member_of = before.member_of.get(change.target, frozenset())
        return Provider(change.target, '', aggregates=member_of)

    def node(change: Change) -> Node:
        for each in cloud.providers_of.get(change.target, ()):
            return before.moved.get(each.uuid) or cloud.nodes[change.target]
        return Node(change.target)  # With no provider, nobody reaches it.

    providers = _edited(kinds, Target.PROVIDER, provider)
    return before.edited(
        _edited_aggregates(kinds, before.aggregates).values(),
        {uuid: each.aggregates for uuid, each in providers.items()},
        {
            each.uuid: moved
            for uuid, moved in _edited(kinds, Target.NODE, node).items()
            for each in cloud.providers_of.get(uuid, ())
        },
    )


def _edited_aggregates(
    kinds: Mapping[Kind, list[Change]], found: Mapping[str, Aggregate]
) -> dict[str, Aggregate]:
    return _edited(
        kinds,
        Target.AGGREGATE,
        lambda c: (
            found.get(c.target) or Aggregate(0, c.target, c.aggregate_name)
        ),
    )


def _edited[R: Value](
    kinds: Mapping[Kind, list[Change]],
    target: Target,
    record_of: Callable[[Change], R],
) -> dict[str, R]:
    """Return the records of one type that change, as they would be."""
    edited: dict[str, R] = {}
    for kind, changes in kinds.items():
        if kind.spec.target is target:
            for uuid, group in by_target(changes).items():
                edited[uuid] = kind.spec.shape.edit(
                    edited.get(uuid) or record_of(group[0]),
                    {change.item: change.new for change in group},
                )
    return edited
