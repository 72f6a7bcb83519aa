"""The one path for every plan: ask, lock, write, read back and judge."""

import argparse
from collections.abc import Sequence
import logging

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import digest, probe, rows, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.job import Job, Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cloud import read_back
from osc_tenancy.cloud.applier import Applier
from osc_tenancy.cloud.turn import Turn, was_overlapped
from osc_tenancy.core import exit_codes
from osc_tenancy.core.findings.catalogue import Severity
from osc_tenancy.core.plan import excerpt
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import Result, having, preview
from osc_tenancy.core.state import labels, stored
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files.journal import Journal, require_default_folder

LOG = logging.getLogger(__name__)

_WILL_PROBE = (
    'A real run first asks the scheduler what it enforces, which may change '
    'this plan. --no-probe skips that.'
)


class WritePath:
    def __init__(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> None:
        self._options, self._connection = options, connection
        self._console, self._asked = console, False
        console.require_columns(rows.CHANGE_COLUMNS)
        if options.snapshot and not options.dry_run:
            raise errors.TenancyError('--snapshot needs --dry-run.')
        if not (options.dry_run or options.journal):
            # Better to fail today than on the day that there is a leak.
            require_default_folder()

    def carry_out(self, job: Job) -> Written:
        options, console = self._options, self._console
        snapshot = job.read()
        plan = job.plan(snapshot, None)
        probes, has_work = self._probes(job, plan), job.has_work(plan)
        if options.dry_run:
            return _unwritten(job, plan, *[_WILL_PROBE] if probes else [])
        asks = console.can_ask and not options.yes
        if has_work and job.needs_a_yes and not (asks or options.yes):
            advice = 'To go ahead without a terminal, give --yes.'
            return _unwritten(job, plan, advice)

        shown = None
        if asks or not (has_work or probes):
            nova = self._connection.services.nova
            if probes or was_overlapped(nova, snapshot):
                if not asks:
                    return self._write_in_turn(job, snapshot, plan, shown)
                # The question must be about a plan that still stands.
                with self._connection.turn(console) as turn:
                    snapshot, plan = self._refresh(job, turn, snapshot, plan)
            if not (job.has_work(plan) and self._agrees(job, plan)):
                return _unwritten(job, plan)
            shown = plan.changes
        return self._write_in_turn(job, snapshot, plan, shown)

    def report(
        self,
        written: Written,
        remarks: Sequence[str] = (),
        fail_on: Severity = Severity.NOTE,
    ) -> Report:
        outcomes, console = written.outcomes, self._console
        exit_code = exit_codes.of_writing(
            outcomes, written.shortfalls, fail_on, written.trouble
        )
        summary = [summaries.of_outcomes(outcomes)]
        planned = having(outcomes, Result.PLANNED)
        as_planned = exit_code in (exit_codes.CLEAN, exit_codes.FINDINGS)
        if as_planned:
            summary += summaries.of_effect(written.plan)
        if planned:
            summary.append('Nothing was written.')
        summary += *written.remarks, *written.shortfalls, *remarks
        if isinstance(written.trouble, errors.Interrupted):
            summary.append('Interrupted; nothing was read back.')
        elif written.trouble:
            is_known = planned or written.after
            lead = '' if is_known else 'Nothing was read back: '
            summary.append(lead + errors.describe(written.trouble))
        if having(outcomes, Result.FAILED, Result.SKIPPED):
            summary.append('It is safe to run this again.')

        shown = outcomes
        if self._asked and console.compact and console.on_terminal:
            # The question has just listed these.
            as_asked = Result.PLANNED, Result.APPLIED
            shown = [each for each in outcomes if each.result not in as_asked]
        if console.digests:
            table = digest.of_changes(
                written.plan, shown, as_planned and shown is outcomes
            )
        else:
            table = rows.of_changes(written.plan.cloud, shown, console.compact)
        return Report(
            table,
            summary,
            exit_code,
            newsworthy=bool(outcomes or exit_code),
            outcomes=outcomes,
        )

    def _probes(self, job: Job, plan: Plan) -> bool:
        return self._options.probe is not False and job.calls_for_a_probe(plan)

    def _agrees(self, job: Job, plan: Plan) -> bool:
        console, outcomes = self._console, preview(plan.changes)
        self._asked = True
        return console.agrees(
            rows.of_changes(plan.cloud, outcomes, compact=True)
            if console.compact and not console.digests
            else digest.of_changes(plan, outcomes, with_effects=True),
            # The table's first rows may have scrolled away.
            [*summaries.of_effect(plan), *job.warnings()],
            f'Make {labels.counted(plan.ready, "change")}?'
            if plan.ready
            else 'Go ahead?',
        )

    def _refresh(
        self, job: Job, turn: Turn, snapshot: Snapshot, plan: Plan
    ) -> tuple[Snapshot, Plan]:
        """Plan again if another command has written, or a probe is due."""
        if not turn.is_current(snapshot):
            snapshot = job.read()
            plan = job.plan(snapshot, None)
        if not self._probes(job, plan):
            return snapshot, plan
        # A snapshot leaves out the aggregates of killed probes.
        found = self._connection.services.nova.aggregates()
        turn.begin(found)
        try:
            settings = probe.observe(
                self._connection, self._console, turn, found
            )
        except errors.TenancyError as error:
            if not job.can_do_without_a_probe:
                raise errors.TenancyError(
                    f'{error} Nothing was changed. To go by the modes that '
                    'were stated or last probed, give --no-probe.'
                ) from error
            self._console.say(f'{error} Going on without a probe.')
            return snapshot, plan
        snapshot = replace(stored.put(snapshot, settings), killed_probes=())
        return snapshot, job.plan(snapshot, None)

    def _write_in_turn(
        self,
        job: Job,
        snapshot: Snapshot,
        plan: Plan,
        shown: list[Change] | None,
    ) -> Written:
        written = None
        try:
            with self._connection.turn(self._console) as turn:
                if shown is None:
                    snapshot, plan = self._refresh(job, turn, snapshot, plan)
                else:
                    # The question may have stood for a long time.
                    snapshot = job.read()
                    plan = job.plan(snapshot, shown)
                if not job.has_work(plan):
                    turn.require_lock()
                    return _unwritten(job, plan)
                snapshot = stored.put(
                    snapshot, turn.begin(snapshot.aggregates)
                )
                if any(c.target == stored.UNMADE.uuid for c in plan.ready):
                    plan = job.plan(snapshot, shown)
                written = Written(plan, preview(plan.changes))
                after = self._write(job, written) if plan.ready else snapshot
                written.after = job.tidy(after)
                written.shortfalls = job.shortfalls(written)
                # Without the lock, others may have written what was read back.
                turn.require_lock()
        except (errors.Interrupted, Exception) as error:
            if not written:
                raise
            # Whatever went wrong, what was written must be reported.
            LOG.debug('The run did not finish', exc_info=error)
            written.trouble = error
        return written

    def _write(self, job: Job, written: Written) -> Snapshot:
        """Fill in ``written`` at each stage, in case the next one fails."""
        plan, services = written.plan, self._connection.services
        journal = Journal(
            self._options.journal,
            excerpt.of(plan),
            plan.gate.verdicts.settings,
            services.user,
            services.run.request_id,
        )
        try:
            self._console.say(f'Journal: {journal.path}')
            with self._console.progress(len(plan.ready)) as advance:
                applier = Applier(
                    services, plan.cloud.snapshot, journal, advance
                )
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
                written.outcomes, written.after = (
                    read_back.without_stale_grants(
                        plan, written.outcomes, after, applier
                    )
                )
                return written.after
        finally:
            journal.close(
                took_effect=bool(having(written.outcomes, Result.APPLIED)),
                succeeded=written.after is not None
                and not having(
                    written.outcomes, Result.FAILED, Result.SKIPPED
                ),
            )


def _unwritten(job: Job, plan: Plan, *remarks: str) -> Written:
    written = Written(plan, preview(plan.changes), remarks=list(remarks))
    written.shortfalls = job.shortfalls(written)
    return written
