"""The plan that reverses a run, around what others have done since."""

from collections.abc import Container
from typing import NamedTuple

import msgspec

from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.repairs import conditions, traits
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.index import CloudIndex


class Record(NamedTuple):
    """What a run wrote, or may have, and under which rules."""

    cloud: str
    rules: Rules
    written: list[Change]


def make(
    cloud: CloudIndex, record: Record, only: Container[object] | None = None
) -> list[Change]:
    """Retrace the run's steps, so each state passed is one that it passed."""
    plan = [
        change
        for change in _reversed(_net(record.written))
        if changes.current_value(cloud, change) != change.new
    ]
    if only is not None:
        plan = [c if c.fact in only else c.hold('not agreed to') for c in plan]
    recreated = {c.target for c in plan if c.kind is Kind.AGGREGATE and c.new}
    plan = changes.spread_holds(
        [
            _held_if_changed(cloud, record.rules, change, recreated)
            for change in plan
        ]
    )
    while (careful := _sparing_later_work(cloud, plan)) != plan:
        plan = careful
    return plan


def _net(written: list[Change]) -> list[Change]:
    """Merge the writes to one fact, as when a stale grant was taken back."""
    net: dict[object, Change] = {}
    for change in written:
        first = net.get(change.fact, change)
        net[change.fact] = msgspec.structs.replace(first, new=change.new)
    return [change for change in net.values() if change.old != change.new]


def _reversed(written: list[Change]) -> list[Change]:
    inverses = [change.inverted() for change in reversed(written)]
    tenancy = [c for c in inverses if c.stage not in changes.TRAIT_STAGES]
    of_traits = [c for c in inverses if c.stage in changes.TRAIT_STAGES]
    return [
        *tenancy,
        # Removals first, for a node at the trait limit.
        *sorted(
            of_traits, key=lambda c: (changes.ORDER[c.stage], bool(c.new))
        ),
    ]


def _held_if_changed(
    cloud: CloudIndex,
    rules: Rules,
    change: Change,
    recreated: set[str],
) -> Change:
    name = change.aggregate
    on_provider = change.kind in (Kind.MEMBER, Kind.PROVIDER_TRAIT)
    if name and name not in cloud.by_name and name not in recreated:
        return change.hold('the aggregate is gone')
    if on_provider and change.target not in cloud.providers:
        return change.hold('the provider is gone')
    if change.kind is Kind.NODE_TRAIT and change.target not in cloud.nodes:
        return change.hold('the node is gone')
    if changes.current_value(cloud, change) != change.old:
        return change.hold('someone has changed it since')
    node = cloud.nodes.get(change.node or '')
    if node and change.new and rules.claimants(node) != change.claimants:
        return change.hold("the node's entitlement has changed since")
    removes_trait = not name and not change.new
    if node and removes_trait and (use := traits.in_use(node, change.item)):
        return change.hold(use)
    return change


def _sparing_later_work(cloud: CloudIndex, plan: list[Change]) -> list[Change]:
    """Hold the removals that others' later changes depend on."""
    doomed = {c.target for c in plan if c.kind is Kind.AGGREGATE and c.old}
    rest = [
        c for c in changes.ready(plan) if c.kind is not Kind.AGGREGATE or c.new
    ]
    after = CloudIndex(changes.simulate(cloud.snapshot, rest))
    still_homed = {
        project
        for aggregate in after.aggregates.values()
        if after.role(aggregate) is Role.PROJECT
        for project in after.tenants(aggregate)
    }

    def reason_to_spare(change: Change) -> str | None:
        if change.kind is Kind.KEY and change.item != aggregates.MARKER_KEY:
            was_unconfined = conditions.homed(change.old or '') in change.gives
            on_pool = change.stage is Stage.KEY_POOL
            if on_pool and was_unconfined and change.old in still_homed:
                return 'the project has an aggregate now, so it needs the pool'
        elif change.aggregate in doomed:
            left = after.by_name[change.aggregate]
            if aggregates.tenant_keys(left):
                return 'the aggregate keeps tenants that depend on it'
            # Nova takes a node out again along with its host.
            hosts = cloud.by_name[left.name].hosts
            in_use = any(p.host not in hosts for p in after.members[left.name])
            if change.kind in (Kind.KEY, Kind.AGGREGATE) and (
                in_use or left.hosts or aggregates.has_other_keys(left)
            ):
                return 'others have added to the aggregate since'
        return None

    return changes.spread_holds(
        [
            change.hold(reason)
            if change.new is None and (reason := reason_to_spare(change))
            else change
            for change in plan
        ]
    )
