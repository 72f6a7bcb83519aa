"""What changes would leave, worked out without making them."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan.changes import (
    Change,
    Kind,
    by_kind,
    by_target,
    edited,
)
from osc_tenancy.core.state.snapshot import Aggregate, Node, Snapshot


def snapshot(before: Snapshot, changes: Iterable[Change]) -> Snapshot:
    kinds = by_kind(changes)
    found = {aggregate.uuid: aggregate for aggregate in before.aggregates}
    last_id = max((a.id for a in before.aggregates), default=0)
    for number, change in enumerate(kinds[Kind.AGGREGATE], last_id + 1):
        if change.new:
            made = Aggregate(number, change.target, change.aggregate_name)
            found.setdefault(made.uuid, made)
    found |= _aggregates(found, kinds)
    for change in kinds[Kind.AGGREGATE]:
        if not change.new:
            found.pop(change.target, None)

    providers = {p.uuid: p for p in before.providers}
    for uuid, group in by_target(kinds[Kind.MEMBER]).items():
        member_of = edited(providers[uuid].aggregates, group)
        providers[uuid] = replace(providers[uuid], aggregates=member_of)
    for uuid, group in by_target(kinds[Kind.PROVIDER_TRAIT]).items():
        traits = edited(providers[uuid].traits, group)
        providers[uuid] = replace(providers[uuid], traits=traits)
    nodes = {n.uuid: n for n in before.nodes}
    for uuid, group in by_target(kinds[Kind.NODE_TRAIT]).items():
        traits = edited(nodes[uuid].traits, group)
        nodes[uuid] = replace(nodes[uuid], traits=traits)
    for uuid, group in by_target(kinds[Kind.HOLDER]).items():
        nodes[uuid] = _with_holders(nodes[uuid], group)

    return replace(
        before,
        aggregates=tuple(found.values()),
        providers=tuple(providers.values()),
        nodes=tuple(nodes.values()),
    )


def reach(before: Reach, changes: Iterable[Change]) -> Reach:
    kinds = by_kind(changes)
    member_of = {
        uuid: edited(before.member_of.get(uuid, frozenset()), group)
        for uuid, group in by_target(kinds[Kind.MEMBER]).items()
    }
    changed = _aggregates(before.aggregates, kinds)
    moved = {
        uuid: _with_holders(
            before.moved.get(uuid) or before.cloud.nodes[node], group
        )
        for node, group in by_target(kinds[Kind.HOLDER]).items()
        for uuid in (p.uuid for p in before.cloud.providers_of.get(node, ()))
    }
    return before.edited(changed.values(), member_of, moved)


def _with_holders(node: Node, changes: list[Change]) -> Node:
    return replace(node, **{change.item: change.new for change in changes})


def _aggregates(
    found: Mapping[str, Aggregate], kinds: dict[Kind, list[Change]]
) -> dict[str, Aggregate]:
    """Return the aggregates whose keys or hosts change, as they would be."""
    changed = {}
    for uuid, group in by_target(kinds[Kind.KEY] + kinds[Kind.HOST]).items():
        old = found.get(uuid) or Aggregate(0, uuid, group[0].aggregate_name)
        keys = {c.item: c.new for c in group if c.kind is Kind.KEY}
        changed[uuid] = replace(
            old,
            metadata={
                key: value
                for key, value in (old.metadata | keys).items()
                if value is not None
            },
            hosts=edited(old.hosts, (c for c in group if c.kind is Kind.HOST)),
        )
    return changed
