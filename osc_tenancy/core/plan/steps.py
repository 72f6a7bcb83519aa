"""Fitting the writes that change no one's reach around those that do."""

from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.plan.order import Step
from osc_tenancy.core.state import aggregates


def changes_reach(change: Change) -> bool:
    return change.is_tenant_key or change.kind in (
        Kind.MEMBER,
        Kind.HOST,
        Kind.HOLDER,
    )


def around(ordered: list[Step], ready: list[Change]) -> list[Step]:
    """Create and adopt first, and unmark and delete last."""
    first: Step = []
    markers: dict[str, Change] = {}
    unmarking: Step = []
    deleting: Step = []
    for change in ready:
        if change.kind is Kind.AGGREGATE:
            (first if change.new else deleting).append(change)
        elif change.kind is not Kind.KEY or change.is_tenant_key:
            continue
        elif not change.is_marker:
            unmarking.append(change)  # The stored settings go, or come back.
        elif change.new == aggregates.ADOPTED_MARKER:
            first.append(change)
        elif change.old is None:
            markers[change.target] = change
        else:
            unmarking.append(change)

    middle = []
    for step in ordered:
        # A blank aggregate is known by its name. Its marker shares a request
        # with its first key, without which it would pass for the operator's.
        riding = [
            markers.pop(change.target)
            for change in step
            if change.kind is not Kind.MEMBER and change.target in markers
        ]
        if any(change.kind is Kind.HOST for change in step):
            middle += [riding, step]
        else:
            middle.append(riding + step)
    last = [*markers.values(), *unmarking]
    return [step for step in (first, *middle, last, deleting) if step]
