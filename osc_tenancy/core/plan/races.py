"""Harmless things that others do while a run writes."""

from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.state.index import CloudIndex


def without_the_deleted(
    outcomes: list[Outcome], after: CloudIndex
) -> list[Outcome]:
    """Leave out the changes to machines that were deleted meanwhile."""

    def is_deleted(change: Change) -> bool:
        if change.node and change.node not in after.nodes:
            return True
        return changes.machine_is_gone(after, change)

    return [
        each
        for each in outcomes
        if each.result is Result.HELD or not is_deleted(each.change)
    ]


def overwritten_traits(
    outcomes: list[Outcome], after: CloudIndex
) -> list[Change]:
    """Return the Placement traits that nova-compute has set back for now.

    It copies traits from a list of nodes that may be a minute old. If Ironic
    has the change, its next pass brings that to Placement too.
    """
    return [
        change
        for change, result, _ in outcomes
        if change.kind is Kind.PROVIDER_TRAIT
        and result is Result.APPLIED
        and changes.current_value(after, change) != change.new
        and (change.item in after.nodes[change.node or ''].traits)
        == bool(change.new)
    ]
