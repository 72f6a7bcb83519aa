"""Making a plan's writes under a journal, and reading them back."""

import getpass
import os
import socket

from osc_tenancy.cli.console import Console
from osc_tenancy.cli.job import Job, Written
from osc_tenancy.cli.options import Writing
from osc_tenancy.cloud import read_back
from osc_tenancy.cloud.applier import Applier
from osc_tenancy.core import history
from osc_tenancy.core.plan import excerpt
from osc_tenancy.core.plan.outcomes import Result, having
from osc_tenancy.files.journal import Intent, Journal, Place


def apply(
    job: Job, written: Written, options: Writing, console: Console
) -> None:
    """Fill in ``written`` at each stage, in case the next one fails."""
    plan, services = written.plan, job.connection.services
    journal = Journal(
        Place(options.journal, options.journal_dir),
        excerpt.of(plan),
        plan.gate.verdicts.settings,
        services.user,
        services.run.request_id,
        Intent(_as_text(job.command), _as_text(_origin()), options.reason),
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
        applied = having(written.outcomes, Result.APPLIED)
        journal.close(
            took_effect=bool(applied),
            succeeded=written.after is not None
            and not having(written.outcomes, Result.FAILED, Result.SKIPPED),
            account=history.of_run(plan.gate.verdicts, applied)
            if written.after
            else None,
        )


def _origin() -> str:
    try:
        user = getpass.getuser()
    except OSError:  # In a container, a user may have no name.
        user = str(os.getuid())
    return f'{user}@{socket.gethostname()}'


def _as_text(text: str) -> str:
    """Replace any bytes that are no UTF-8, which JSON cannot hold."""
    return text.encode(errors='replace').decode()
