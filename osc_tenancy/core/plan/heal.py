"""The plan: the repairs that this run will make, and those that it holds."""

import collections

import msgspec

from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.plan.repairs import conditions
from osc_tenancy.core.state import aggregates

_APPEND_ONLY = '--mode append takes nothing away'
_IGNORED = 'an ignore rule covers a change that must come first'
_NOT_REVIEWED = 'not in the reviewed plan'


def make(audit: Audit) -> list[Change]:
    chosen, broken = _choose(audit)
    if audit.settings.append_only:
        chosen = [
            change if change.old is None else change.hold(_APPEND_ONLY)
            for change in chosen
        ]
    return _settle(chosen, broken)


def restrict(audit: Audit, reviewed: list[Change]) -> list[Change]:
    """Plan afresh, but apply only what was reviewed and is still right.

    Since the cloud is judged as it is now, an old plan cannot run a step
    whose preconditions have changed.
    """
    approved = set(map(_essence, changes.ready(reviewed)))
    fresh = make(audit)
    still_wanted = set(map(_essence, fresh))
    outdated = {
        change.fact: change.hold(_why_outdated(audit, change))
        for change in changes.ready(reviewed)
        if _essence(change) not in still_wanted
        and changes.current_value(audit.cloud, change) != change.new
    }
    plan = []
    for change in fresh:
        if _essence(change) not in approved:
            stale = outdated.pop(change.fact, None)
            change = change.hold((stale and stale.held) or _NOT_REVIEWED)
        plan.append(change)
    return [*_settle(plan, {}), *outdated.values()]


def _essence(change: Change) -> tuple[object, ...]:
    return *change.fact, change.old, change.new, change.claimants


def _why_outdated(audit: Audit, change: Change) -> str:
    if change.node and (
        audit.survey.claimants.get(change.node) != change.claimants
    ):
        return "the node's entitlement has changed since the plan was made"
    if changes.current_value(audit.cloud, change) != change.old:
        return 'the old value has changed since the plan was made'
    return 'the cloud has changed since the plan was made'


def _choose(audit: Audit) -> tuple[list[Change], dict[str, str]]:
    """Return the repairs in scope, with all that they need.

    The conditions that ignored changes leave unmet come with them.
    """
    repairs = audit.repairs
    givers = collections.defaultdict(list)
    broken: dict[str, str] = {}
    chosen = set()
    for position, change in enumerate(repairs):
        if audit.ignore_rules.cover(change):
            broken |= dict.fromkeys(change.gives, _IGNORED)
            continue
        for condition in change.gives:
            givers[condition].append(position)
        if change.finding and audit.focus.includes(change):
            chosen.add(position)
    if audit.excused_from_pool:
        del broken[conditions.POOL_FILLED]
    pending = list(chosen)
    while pending:
        for condition in repairs[pending.pop()].needs:
            needed = set(givers.pop(condition, ())) - chosen
            chosen |= needed
            pending += needed
    return [repairs[position] for position in sorted(chosen)], broken


def _settle(plan: list[Change], broken: dict[str, str]) -> list[Change]:
    """Spread the holds, and make no aggregate that would get no key."""
    while True:
        plan = changes.spread_holds(plan, broken)
        key_holds = collections.defaultdict(list)
        for change in plan:
            if change.item.startswith(aggregates.TENANT_KEY) and (
                change.kind is Kind.KEY
            ):
                key_holds[change.target].append(change.held)
        pointless = {
            position: msgspec.structs.replace(change, held=holds[0])
            for position, change in enumerate(plan)
            if change.kind is Kind.AGGREGATE
            and change.new
            and not change.held
            and (holds := key_holds[change.target])
            and all(holds)
        }
        if not pointless:
            return plan
        plan = [pointless.get(i, change) for i, change in enumerate(plan)]
