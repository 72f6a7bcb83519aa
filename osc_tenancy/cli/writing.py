"""The one path for every command that writes: ask, write, read back."""

import argparse
from collections.abc import Callable, Sequence
import dataclasses
import logging

from osc_tenancy import errors
from osc_tenancy.cli import digest, rows, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cloud import read_back
from osc_tenancy.cloud.applier import Applier
from osc_tenancy.cloud.reader import Choose
from osc_tenancy.core import exit_codes
from osc_tenancy.core.plan import excerpt, races, simulate, stale
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import (
    Outcome,
    Result,
    confirm,
    having,
    preview,
)
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files.journal import Journal, require_default_folder

LOG = logging.getLogger(__name__)

#: Plans afresh for a newer snapshot, keeping to the changes that were shown.
type Replan = Callable[[Snapshot, list[Change]], Plan]


@dataclasses.dataclass
class Written:
    """What became of a plan."""

    plan: Plan
    outcomes: list[Outcome]
    #: The cloud as read back. None if nothing was written, or on trouble.
    after: Snapshot | None = None
    #: What kept the run from writing everything, or from reading it back.
    trouble: BaseException | None = None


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

    @staticmethod
    def preview(plan: Plan) -> Written:
        return Written(plan, preview(plan.changes))

    def carry_out(
        self,
        plan: Plan,
        wanted: Choose,
        replan: Replan,
        warnings: Sequence[str] = (),
    ) -> Written:
        options, console = self._options, self._console
        if options.dry_run or not plan.ready:
            return self.preview(plan)
        if console.can_ask and not options.yes:
            self._asked = True
            outcomes = preview(plan.changes)
            if not console.agrees(
                rows.of_changes(plan.cloud, outcomes, compact=True)
                if console.compact and not console.digests
                else digest.of_changes(plan, outcomes, with_effects=True),
                # The table's first rows may have scrolled away.
                [*summaries.of_effect(plan), *warnings],
                f'Make {labels.counted(plan.ready, "change")}?',
            ):
                return self.preview(plan)
            # The question may have stood for a long time.
            plan = replan(self._connection.snapshot(wanted), plan.changes)
        written = self.preview(plan)
        if plan.ready:
            try:
                self._write(written, wanted)
            except (errors.Interrupted, Exception) as error:
                # Whatever went wrong, what was written must be reported.
                LOG.debug('The run did not finish', exc_info=error)
                written.trouble = error
        return written

    def report(
        self,
        written: Written,
        exit_code: int,
        remarks: Sequence[str] = (),
    ) -> Report:
        outcomes, console = written.outcomes, self._console
        summary = [summaries.of_outcomes(outcomes)]
        planned = having(outcomes, Result.PLANNED)
        as_planned = exit_code != exit_codes.ERROR and not written.trouble
        if as_planned:
            summary += summaries.of_effect(written.plan)
        if planned:
            summary.append('Nothing was written.')
        summary += remarks
        if isinstance(written.trouble, errors.Interrupted):
            summary.append('Interrupted; nothing was read back.')
            exit_code = written.trouble.exit_code
        elif written.trouble:
            lead = '' if planned else 'Nothing was read back: '
            summary.append(lead + errors.describe(written.trouble))
            exit_code = exit_codes.ERROR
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

    def _write(self, written: Written, wanted: Choose) -> None:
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
                self._read_back(written, wanted, applier, journal)
        finally:
            journal.close(
                took_effect=bool(having(written.outcomes, Result.APPLIED)),
                succeeded=written.after is not None
                and not having(
                    written.outcomes, Result.FAILED, Result.SKIPPED
                ),
            )

    def _read_back(
        self,
        written: Written,
        wanted: Choose,
        applier: Applier,
        journal: Journal,
    ) -> None:
        before = written.plan.gate.verdicts
        sent = having(written.outcomes, Result.APPLIED, Result.FAILED)
        after = read_back.cloud_after(
            self._connection.services, wanted, before.cloud, sent
        )
        written.outcomes = races.without_the_deleted(written.outcomes, after)
        if pending := races.overwritten_traits(written.outcomes, after):
            after = CloudIndex(simulate.snapshot(after.snapshot, pending))
        written.outcomes = confirm(written.outcomes, after)
        # A service can refuse a write that it has made, so only the read-back
        # may tell undo to skip one.
        failed = having(written.outcomes, Result.FAILED)
        if refused := [c for c in failed if c.fact in applier.turned_down]:
            journal.refused(refused)

        applied = having(written.outcomes, Result.APPLIED)
        retracted = []
        if wrong := stale.grants(before.ownership, after, applied):
            # These may be leaks of our own making, so they cannot wait for
            # the next run.
            retraction = stale.retraction(after, before.settings, wrong)
            retracted = having(applier.apply(retraction), Result.APPLIED)
            written.outcomes = stale.as_failures(
                written.outcomes, wrong, retracted
            )
        written.after = simulate.snapshot(after.snapshot, retracted)
