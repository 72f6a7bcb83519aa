"""The one path for every plan: ask, lock, write, read back and judge."""

from collections.abc import Sequence
import logging

from osc_tenancy import errors
from osc_tenancy.cli import applying, digest, rows, summaries
from osc_tenancy.cli.checks import Checks, Due
from osc_tenancy.cli.job import Job, Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cloud.turn import Turn, was_overlapped
from osc_tenancy.core import exit_codes
from osc_tenancy.core.findings.catalogue import Severity
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import Result, having, preview
from osc_tenancy.core.state import labels, layers, stored
from osc_tenancy.core.state.belief import Check
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import journal_folder

LOG = logging.getLogger(__name__)

_WILL_PROBE = (
    'A real run first asks the scheduler what it enforces, which may change '
    'this plan. --no-probe skips that.'
)
_NEEDS_A_YES = 'To go ahead without a terminal, give --yes.'


class WritePath:
    def __init__(self, run: Invocation) -> None:
        options, console = run.options.writing, run.console
        self._options, self._given = options, run.options.given
        self._connection, self._console = run.connection, console
        self._asked = False
        console.require_columns(rows.CHANGE_COLUMNS)
        if run.connection.is_a_file and not options.dry_run:
            raise errors.TenancyError('--snapshot needs --dry-run.')
        if not (options.dry_run or options.journal):
            # Better to fail today than on the day that there is a leak.
            journal_folder.require(options.journal_dir)

    def carry_out(self, job: Job) -> Written:
        options, console = self._options, self._console
        snapshot = job.read()
        plan = job.plan(snapshot, None)
        probes, has_work = self._due(job, plan), job.has_work(plan)
        if options.dry_run:
            return _unwritten(job, plan, _WILL_PROBE if probes else None)
        if console.can_ask and not options.yes:
            return self._ask_first(job, snapshot, plan)
        if job.needs_a_yes and not options.yes:
            return _unwritten(job, plan, _NEEDS_A_YES if has_work else None)
        # Even "nothing to do" is not believed if a writer overlapped the read.
        if has_work or probes or self._was_overlapped(snapshot):
            return self._write_in_turn(job, snapshot, plan, shown=None)
        return _unwritten(job, plan)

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
        if written.remark:
            summary.append(written.remark)
        summary += *written.shortfalls, *remarks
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

    def _due(self, job: Job, plan: Plan) -> Due | None:
        checking = layers.checking(self._given, plan.cloud.snapshot)
        return job.check_due(plan) if checking.is_on else None

    def _was_overlapped(self, snapshot: Snapshot) -> bool:
        return was_overlapped(self._connection.services.nova, snapshot)

    def _ask_first(self, job: Job, snapshot: Snapshot, plan: Plan) -> Written:
        """Ask about a plan that still stands, and with the lock released."""
        if self._due(job, plan) or self._was_overlapped(snapshot):
            with self._connection.turn(self._console) as turn:
                snapshot, plan = self._refresh(job, turn, snapshot, plan)
        if job.has_work(plan) and self._agrees(job, plan):
            return self._write_in_turn(job, snapshot, plan, plan.changes)
        return _unwritten(job, plan)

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
        """Plan again if another command has written, or a check is due."""
        if not turn.is_current(snapshot):
            snapshot = job.read()
            plan = job.plan(snapshot, None)
        checks = Checks(self._connection, self._console, turn)
        # What a light check finds can call for a full probe at once.
        for check in Check.LIGHT, Check.FULL:
            if not (due := self._due(job, plan)) or due.check is not check:
                continue
            if failure := checks.make(due):
                self._console.say(failure)
                if not job.can_do_without_a_probe:
                    raise errors.TenancyError(
                        'Nothing was changed. To go by the modes that were '
                        'stated or last probed, give --no-probe.'
                    )
                self._console.say(
                    'Going on without a probe. The next is tried in an hour.'
                )
            snapshot = checks.brought_up_to_date(snapshot)
            plan = job.plan(snapshot, None)
        return snapshot, plan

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
                settings = turn.begin(snapshot.aggregates)
                snapshot = stored.put(snapshot, settings)
                # Settings were planned for an aggregate that exists only now.
                if any(c.target == stored.UNMADE.uuid for c in plan.ready):
                    plan = job.plan(snapshot, shown)
                written = Written(plan, preview(plan.changes))
                if plan.ready:
                    applying.apply(job, written, self._options, self._console)
                written.after = job.tidy(written.after or snapshot)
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


def _unwritten(job: Job, plan: Plan, remark: str | None = None) -> Written:
    written = Written(plan, preview(plan.changes), remark=remark)
    written.shortfalls = job.shortfalls(written)
    return written
