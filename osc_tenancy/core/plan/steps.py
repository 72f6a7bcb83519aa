"""Fitting an aggregate's creation, marker and deletion among the lanes."""

from osc_tenancy.core.plan.changes import Change, by_target
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.order import Step
from osc_tenancy.core.state import aggregates

# Nova's time to delete keys grows with the square of their number.
_MOST_KEYS_ONE_BY_ONE = 200


def with_lifecycle(ordered: list[Step], ready: list[Change]) -> list[Step]:
    """Create and adopt first, and unmark and delete last."""
    first: Step = []
    markers: dict[str, Change] = {}
    last: Step = []
    deleting: Step = []
    for change in ready:
        if change.alters_reach or change.is_unordered:
            continue
        if change.kind is Kind.AGGREGATE:
            (first if change.new else deleting).append(change)
        elif change.is_marker and change.new == aggregates.ADOPTED_MARKER:
            first.append(change)
        elif change.is_marker and change.old is None:
            markers[change.target] = change
        else:
            last.append(change)

    middle = []
    for step in ordered:
        # A blank aggregate is known by its name. Its marker shares a request
        # with its first key, without which it would pass for the operator's.
        marking = [markers.pop(c.target) for c in step if c.target in markers]
        if step[0].kind is Kind.HOST:
            middle += [marking, step]
        else:
            middle.append(marking + step)
    last = [*markers.values(), *last]

    for uuid, step in _large_last_removals(middle, deleting).items():
        step += (change for change in last + deleting if change.target == uuid)
        last = [change for change in last if change.target != uuid]
        deleting = [change for change in deleting if change.target != uuid]
    return [step for step in (first, *middle, last, deleting) if step]


def _large_last_removals(steps: list[Step], deleting: Step) -> dict[str, Step]:
    """Find the aggregates to delete whole, each with the step to do it in.

    That is the step which takes the last of very many keys. To the scheduler,
    an aggregate with no keys and no hosts is the same as none.
    """
    found = {}
    doomed = {change.target for change in deleting}
    for step in reversed(steps):
        for uuid, its in by_target(step).items():
            if uuid in doomed:
                doomed.remove(uuid)
                keys = [c for c in its if c.kind is Kind.KEY and c.new is None]
                if len(keys) > _MOST_KEYS_ONE_BY_ONE:
                    found[uuid] = step
    return found
