"""Holding a heal's writes against the cloud as it is afterwards."""

from osc_tenancy.cloud import applier, reader
from osc_tenancy.cloud import services as all_services
from osc_tenancy.core import audit as audits
from osc_tenancy.core import outcome
from osc_tenancy.core.outcome import Result

# Reading one node back costs about as much as listing this many.
_NODES_A_LOOKUP = 60
_STALE = "the node's entitlement changed during the run"


def verify(
    services: all_services.Services,
    before: audits.Audit,
    outcomes: list[outcome.Outcome],
    writer: applier.Applier,
) -> tuple[audits.Audit, list[outcome.Outcome]]:
    """Return the cloud's new audit, and the outcomes that it bears out."""
    sent = outcome.having(outcomes, Result.APPLIED, Result.FAILED)
    touched = outcome.machines_touched(before.fleet, sent)
    source = reader.Reader(services, reader.Wanted.by(before.settings))
    if len(touched) * _NODES_A_LOOKUP <= len(before.fleet.providers):
        after = before.over(source.again(touched, before.snapshot))
    else:
        after = before.over(source.everything())
    outcomes = outcome.confirm(outcomes, after.fleet)

    applied = outcome.having(outcomes, Result.APPLIED)
    stale = outcome.stale_grants(before.survey, after.survey, applied)
    # Our own write may have opened a leak, so this does not wait for a rerun.
    retracted = outcome.having(
        writer.apply(outcome.retractions(stale)), Result.APPLIED
    )
    reasons = dict.fromkeys((change.fact for change in stale), _STALE)
    reasons |= {c.fact: f'{_STALE}, so it was taken back' for c in retracted}
    return after.following(retracted), [
        each._replace(result=Result.FAILED, reason=reasons[each.change.fact])
        if each.change in stale
        else each
        for each in outcomes
    ]
