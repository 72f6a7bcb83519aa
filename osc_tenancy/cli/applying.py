"""What heal and undo share: asking, writing under a journal, reporting."""

import collections
from collections.abc import Callable, Iterator
import contextlib
from typing import Any, TextIO

from osc_tenancy import errors
from osc_tenancy.cli import invocation, report, tables
from osc_tenancy.cloud import applier
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.outcomes import Outcome, Result, preview
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import journal

NOTHING_WRITTEN = 'Nothing was written.'


def check_columns(call: invocation.Invocation) -> None:
    """cliff would refuse a bad -c only after the writes."""
    command: Any = call.command
    try:
        command._generate_columns_and_selector(
            call.args, tables.CHANGE_COLUMNS
        )
    except ValueError as error:
        raise errors.TenancyError(str(error)) from error


def must_ask(call: invocation.Invocation) -> bool:
    return bool(not call.chosen.yes and call.app.stdin.isatty())


def agrees(
    call: invocation.Invocation,
    cloud: CloudIndex,
    plan: list[Change],
) -> bool:
    """Show the plan on the terminal and ask."""
    command: Any = call.command
    table = tables.of_changes(cloud, preview(plan), compact=True)
    stderr = call.output.stderr
    formatter = command._formatter_plugins['table'].obj
    formatter.emit_list(
        *call.output.cells(report.Report(table)), stderr, call.args
    )
    call.plan_shown = True
    stderr.write(
        f'Make {catalogue.counted(changes.ready(plan), "change")}? [y/N] '
    )
    stderr.flush()
    return call.app.stdin.readline().strip().lower() in ('y', 'yes')


@contextlib.contextmanager
def journalled(
    call: invocation.Invocation,
    snapshot: Snapshot,
    rules: Rules,
    plan: list[Change],
) -> Iterator[applier.Applier]:
    services = call.services
    opened = journal.Journal(
        call.chosen.journal, snapshot.cloud, services.run.request_id, rules
    )
    with contextlib.closing(opened):
        call.output.say(f'Journal: {opened.path}')
        with _progress(
            call.output.stderr, len(changes.ready(plan))
        ) as advance:
            yield applier.Applier(services, snapshot, opened, advance)


@contextlib.contextmanager
def _progress(stream: TextIO, total: int) -> Iterator[Callable[[int], object]]:
    if not stream.isatty():
        yield lambda done: None
        return
    import tqdm  # Slow to import, and cron has no use for it.

    with tqdm.tqdm(
        total=total, unit='change', file=stream, leave=False
    ) as bar:
        yield bar.update


def conclude(
    call: invocation.Invocation,
    cloud: CloudIndex,
    outcomes: list[Outcome],
    remarks: list[str],
    exit_code: int,
) -> report.Report:
    """Report the outcomes; any failure outranks ``exit_code``."""
    call.metrics.outcomes = outcomes
    counts = collections.Counter(each.result for each in outcomes)
    parts = [
        f'{counts[result]:,} {result}'
        for result in reversed(Result)
        if counts[result]
    ]
    headline = (
        f'Changes: {", ".join(parts)}.' if parts else 'Nothing to change.'
    )
    if counts[Result.FAILED] or counts[Result.SKIPPED]:
        exit_code = exit_code if exit_code > 128 else report.EXIT_ERROR
        remarks = [*remarks, 'It is safe to run this again.']
    newsworthy = bool(outcomes or exit_code)
    if call.plan_shown and call.output.compact and call.output.on_terminal:
        as_shown = Result.PLANNED, Result.APPLIED
        outcomes = [o for o in outcomes if o.result not in as_shown]
    return report.Report(
        tables.of_changes(cloud, outcomes, call.output.compact),
        [headline, *remarks],
        exit_code,
        newsworthy,
    )


def unwritten(
    call: invocation.Invocation,
    cloud: CloudIndex,
    plan: list[Change],
) -> report.Report:
    remarks = [NOTHING_WRITTEN] if changes.ready(plan) else []
    exit_code = report.EXIT_FINDINGS if plan else report.EXIT_CLEAN
    return conclude(call, cloud, preview(plan), remarks, exit_code)


def unconfirmed(
    call: invocation.Invocation,
    cloud: CloudIndex,
    outcomes: list[Outcome],
    cause: errors.TenancyError | errors.Interrupted,
) -> report.Report:
    """Report writes that could not be read back."""
    if isinstance(cause, errors.Interrupted):
        remark, exit_code = (
            'Interrupted; nothing was read back.',
            cause.exit_code,
        )
    else:
        remark, exit_code = f'Could not read back: {cause}', report.EXIT_ERROR
    return conclude(call, cloud, outcomes, [remark], exit_code)
