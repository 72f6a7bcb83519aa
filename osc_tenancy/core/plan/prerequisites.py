"""What a change needs besides doing no harm.

An aggregate must exist before it is filled, and be empty before it is
deleted. Each function takes changes, some of them held, and holds more.
"""

import collections
from collections.abc import Iterable

from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan import holds
from osc_tenancy.core.plan.changes import Change, by_target, holding
from osc_tenancy.core.plan.holds import Because, Hold, waiting_for
from osc_tenancy.core.plan.kinds import TRAIT_KINDS, Kind
from osc_tenancy.core.state import aggregates, stored, witnesses
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.traits import IRONIC_LIMIT


def of_writing(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Hold each change that cannot be made, or that needs one that is held."""
    changes = of_holders(cloud, changes)
    changes = _of_aggregates(cloud, changes)
    return _of_traits(cloud, _of_witnesses(changes))


def _of_aggregates(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Hold changes to an aggregate that is missing, unmarked or in doubt."""
    blocked: dict[str, Hold] = {
        aggregate.uuid: Because.MARKER_COPIED
        for carriers in cloud.duplicate_markers.values()
        for aggregate in carriers
    }
    # An aggregate is not worth creating if it would be left without a key,
    # or without any of the nodes that it is for.
    blocked |= _with_all_held(changes, (c for c in changes if c.is_tenant_key))
    blocked |= _with_all_held(
        changes,
        (
            c
            for c in changes
            if c.kind in (Kind.MEMBER, Kind.HOST) and c.project
        ),
    )
    carried = {
        cloud.markers[aggregate.uuid]
        for aggregate in cloud.having_role(Role.POOL, Role.PROJECT)
        if aggregate.metadata
    }
    unkeyed = {}
    for change in changes:
        if change.is_marker and change.new in carried:
            blocked[change.target] = Because.MARKER_TAKEN
        elif change.held and change.new is not None:
            if change.kind is Kind.AGGREGATE or change.is_marker:
                blocked.setdefault(change.target, waiting_for(change.held))
            elif change.is_tenant_key and is_adopted(cloud, change.target):
                unkeyed[change.target] = waiting_for(change.held)
    changes = _blocking(changes, blocked)
    # On an adopted aggregate, an inexact key is the only record of whom the
    # operator meant, until the exact key that replaces it is set.
    return holding(
        changes,
        {
            change: unkeyed[change.target]
            for change in changes
            if change.target in unkeyed
            and change.is_tenant_key
            and change.new is None
        },
    )


def _of_witnesses(changes: list[Change]) -> list[Change]:
    """Never leave a witness without its value, which would pass for lost."""
    pairs = [
        (witness, key)
        for witness in changes
        if witness.kind is Kind.WITNESS
        for key in changes
        if key.is_setting
        and stored.setting_of(key.item) == witnesses.SETTINGS.get(witness.item)
    ]
    reasons: dict[Change, Hold] = {}
    for witness, key in pairs:
        if key.held and key.new:
            reasons[witness] = waiting_for(key.held)
        elif witness.held and witness.old and not key.new:
            reasons[key] = waiting_for(witness.held)
    return holding(changes, reasons) if reasons else changes


def of_holders(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Hold all changes to a node that cannot change hands as planned.

    A child's change has its parent as its ``node``, so they are held together.
    """
    blocked = {
        change.node: reason
        for change in changes
        if change.kind is Kind.HOLDER
        and (reason := change.held or _why_it_must_stay(cloud, change))
    }
    if not blocked:
        return changes
    return [
        c.hold(blocked[c.node]) if c.node in blocked else c for c in changes
    ]


def _why_it_must_stay(cloud: CloudIndex, change: Change) -> Hold | None:
    if not (node := cloud.nodes.get(change.target)):
        return holds.Gone('node')
    if node.automatic_lessee and change.item == 'lessee' and change.new:
        if node.is_occupied:
            return Because.LEASED_TO_OCCUPANT
        return Because.AUTOMATIC_LESSEE
    if node.is_occupied:
        return Because.OCCUPIED
    if node.is_in_transition:
        return holds.InTransition(node.state, change.node != node.uuid)
    return None


def _of_traits(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Hold traits that must stay, do not fit, or would not last."""
    by_node = collections.defaultdict(list)
    for change in changes:
        if change.kind in TRAIT_KINDS and change.node in cloud.nodes:
            by_node[change.node].append(change)
    reasons = {}
    for uuid, group in by_node.items():
        node = cloud.nodes[uuid]
        held_in_ironic: dict[str, Hold] = {}
        room = IRONIC_LIMIT - len(node.traits)
        for change in group:
            reason = change.held
            instance = node.instance
            if not change.new and instance and change.item in instance.traits:
                reason = reason or holds.InstanceNeedsTrait(instance.uuid)
            if change.kind is Kind.PROVIDER_TRAIT:
                # nova-compute would soon undo a write to Placement alone.
                reason = reason or held_in_ironic.get(change.item)
            elif reason or (change.new and room <= 0):
                reason = reason or Because.FULL_OF_TRAITS
                held_in_ironic[change.item] = waiting_for(reason)
            else:
                room += -1 if change.new else 1
            if reason and not change.held:
                reasons[change] = reason
    return holding(changes, reasons)


def of_deletion(
    cloud: CloudIndex, outcomes: Iterable[Reach], changes: list[Change]
) -> list[Change]:
    """Hold the unmarking and deletion of an aggregate that stays in use.

    ``outcomes`` are the states that the other changes may leave. Without its
    marker, an aggregate with tenant keys would pass for the operator's. And
    Nova deletes an aggregate without telling Placement, which would keep its
    UUID on the providers.
    """
    endings = by_target(
        change
        for change in changes
        if change.new is None
        and change.kind in (Kind.AGGREGATE, Kind.KEY)
        and not change.is_tenant_key
        and change.old != aggregates.ADOPTED_MARKER
    )
    if not endings:
        return changes
    held = {c.aggregate: c.held for c in changes if c.held}
    reasons: dict[Change, Hold] = {}
    for reach in outcomes:
        with_members = _with_members(cloud, reach)
        for uuid, group in endings.items():
            left = reach.aggregates[uuid]
            keys_left = left.metadata.keys() - {c.item for c in group}
            if any(change.kind is Kind.AGGREGATE for change in group):
                in_use = bool(keys_left or left.hosts) or uuid in with_members
            else:
                in_use = bool(aggregates.tenant_keys(left))
            if in_use or any(change.held for change in group):
                reason = (
                    waiting_for(held[uuid])
                    if uuid in held
                    else Because.ADDED_TO
                )
                reasons |= dict.fromkeys(group, reason)
    return holding(changes, reasons)


def is_adopted(cloud: CloudIndex, uuid: str) -> bool:
    aggregate = cloud.aggregates.get(uuid)
    return aggregate is not None and cloud.role(aggregate) is Role.ADOPTED


def _with_members(cloud: CloudIndex, reach: Reach) -> set[str]:
    # When a host leaves an aggregate, Nova takes its node out as well.
    return {
        uuid
        for provider, member_of in reach.member_of.items()
        for uuid in member_of
        if uuid in cloud.aggregates
        and cloud.providers[provider].host not in cloud.aggregates[uuid].hosts
    }


def _with_all_held(
    changes: list[Change], contents: Iterable[Change]
) -> dict[str, Hold]:
    """Return the new aggregates for which all of ``contents`` are held."""
    new = {c.target for c in changes if c.kind is Kind.AGGREGATE and c.new}
    reasons: dict[str, Hold] = {}
    going_ahead = set()
    for change in contents if new else ():
        if (uuid := change.aggregate) and uuid in new:
            if change.held:
                reasons[uuid] = waiting_for(change.held)
            else:
                going_ahead.add(uuid)
    return {u: why for u, why in reasons.items() if u not in going_ahead}


def _blocking(changes: list[Change], blocked: dict[str, Hold]) -> list[Change]:
    if not blocked:
        return changes
    return [
        change.hold(blocked[uuid])
        if (uuid := change.aggregate) and uuid in blocked
        else change
        for change in changes
    ]
