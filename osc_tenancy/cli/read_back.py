"""Holding a heal's writes against the cloud as it is afterwards."""

from osc_tenancy.cloud import applier, reader
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan.outcomes import (
    Outcome,
    Result,
    confirm,
    having,
    machines_touched,
    retractions,
    stale_grants,
)

# Reading one node back costs about as much as listing this many.
_NODES_A_LOOKUP = 60
_STALE = "the node's entitlement changed during the run"


def verify(
    services: Services,
    before: Audit,
    outcomes: list[Outcome],
    writer: applier.Applier,
) -> tuple[Audit, list[Outcome]]:
    """Return the cloud's new audit, and the outcomes that it bears out."""
    sent = having(outcomes, Result.APPLIED, Result.FAILED)
    touched = machines_touched(before.cloud, sent)
    source = reader.Reader(services, reader.Wanted.by(before.settings))
    if len(touched) * _NODES_A_LOOKUP <= len(before.cloud.providers):
        after = before.over(source.again(touched, before.snapshot))
    else:
        after = before.over(source.everything())
    outcomes = confirm(outcomes, after.cloud)

    applied = having(outcomes, Result.APPLIED)
    stale = stale_grants(before.survey, after.survey, applied)
    # Our own write may have opened a leak, so this does not wait for a rerun.
    retracted = having(writer.apply(retractions(stale)), Result.APPLIED)
    reasons = dict.fromkeys((change.fact for change in stale), _STALE)
    reasons |= {c.fact: f'{_STALE}, so it was taken back' for c in retracted}
    return after.following(retracted), [
        each._replace(result=Result.FAILED, reason=reasons[each.change.fact])
        if each.change in stale
        else each
        for each in outcomes
    ]
