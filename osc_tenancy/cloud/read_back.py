"""Checking a run's writes against the cloud as it is afterwards."""

from osc_tenancy.cloud.applier import Applier
from osc_tenancy.cloud.reader import Choose, Reader, Wanted
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.plan import retraction, simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import (
    Outcome,
    Result,
    confirm,
    having,
    machines_touched,
    overwritten_traits,
    without_the_deleted,
)
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot

# Reading one node by itself costs about as much as listing this many.
_NODES_A_LOOKUP = 60


def confirmed(
    services: Services, wanted: Choose, plan: Plan, outcomes: list[Outcome]
) -> tuple[list[Outcome], CloudIndex]:
    """Return the outcomes as the cloud shows them, and that cloud."""
    sent = having(outcomes, Result.APPLIED, Result.FAILED)
    after = _cloud_after(services, wanted, plan.cloud, sent)
    outcomes = without_the_deleted(outcomes, after)
    if pending := overwritten_traits(outcomes, after):
        after = CloudIndex(simulate.snapshot(after.snapshot, pending))
    return confirm(outcomes, after), after


def without_stale_grants(
    plan: Plan, outcomes: list[Outcome], after: CloudIndex, applier: Applier
) -> tuple[list[Outcome], Snapshot]:
    """Take back the grants of nodes that changed hands during the run.

    They may be leaks of our own making, so they cannot wait for the next run.
    """
    before, applied = plan.gate.verdicts, having(outcomes, Result.APPLIED)
    stale = retraction.stale_grants(before.ownership, after, applied)
    if not stale:
        return outcomes, after.snapshot
    taking_back = retraction.plan(after, before.settings, stale)
    retracted = having(applier.apply(taking_back), Result.APPLIED)
    return (
        retraction.as_failures(outcomes, stale, retracted),
        simulate.snapshot(after.snapshot, retracted),
    )


def _cloud_after(
    services: Services, wanted: Choose, before: CloudIndex, sent: list[Change]
) -> CloudIndex:
    """Reread what these changes touched, or everything if that is quicker."""
    touched = machines_touched(before, sent)
    # Whether a provider has left an aggregate shows only if that is read.
    written_to = {change.aggregate for change in sent if change.aggregate}

    def choose(found: list[Aggregate]) -> Wanted:
        asked = wanted(found)
        return asked._replace(members_of={*asked.members_of, *written_to})

    reader = Reader(services, choose)
    if len(touched) * _NODES_A_LOOKUP <= len(before.providers):
        return CloudIndex(reader.again(touched, before.snapshot))
    return CloudIndex(reader.everything())
