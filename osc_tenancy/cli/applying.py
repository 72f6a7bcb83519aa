"""Making a plan's writes under a journal, and reading them back."""

from osc_tenancy.cli.console import Console
from osc_tenancy.cli.job import Job, Written
from osc_tenancy.cloud import read_back
from osc_tenancy.cloud.applier import Applier
from osc_tenancy.core.plan import excerpt
from osc_tenancy.core.plan.outcomes import Result, having
from osc_tenancy.files.journal import Journal


def apply(
    job: Job, written: Written, journal_path: str | None, console: Console
) -> None:
    """Fill in ``written`` at each stage, in case the next one fails."""
    plan, services = written.plan, job.connection.services
    journal = Journal(
        journal_path,
        excerpt.of(plan),
        plan.gate.verdicts.settings,
        services.user,
        services.run.request_id,
    )
    try:
        console.say(f'Journal: {journal.path}')
        with console.progress(len(plan.ready)) as advance:
            applier = Applier(services, plan.cloud.snapshot, journal, advance)
            written.outcomes = applier.apply(plan)
            if applier.stopped_by:
                raise applier.stopped_by
            written.outcomes, after = read_back.confirmed(
                services, job.wanted, plan, written.outcomes
            )
            # A service can refuse a write that it has made, so only the
            # read-back may tell undo to skip one.
            failed = having(written.outcomes, Result.FAILED)
            if refused := applier.turned_down_among(failed):
                journal.refused(refused)
            written.outcomes, written.after = read_back.without_stale_grants(
                plan, written.outcomes, after, applier
            )
    finally:
        journal.close(
            took_effect=bool(having(written.outcomes, Result.APPLIED)),
            succeeded=written.after is not None
            and not having(written.outcomes, Result.FAILED, Result.SKIPPED),
        )
