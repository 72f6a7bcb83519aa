"""``tenancy undo``."""

from osc_tenancy import errors
from osc_tenancy.cli import applying, invocation, report
from osc_tenancy.cloud import reader
from osc_tenancy.core import changes, outcome
from osc_tenancy.core import fleet as fleets
from osc_tenancy.core import undo as undos
from osc_tenancy.files import journal

_AFTERWARDS = (
    'What that run repaired is open again, and the next heal will repeat it '
    'unless its settings change.'
)


def undo(call: invocation.Invocation) -> report.Report:
    applying.check_columns(call)
    cloud, written = journal.load(call.args.file)
    call.require_cloud(cloud, call.args.file)
    names = {change.aggregate for change in written if change.aggregate}
    hosts = any(change.kind is changes.Kind.HOST for change in written)
    wanted = reader.Wanted(hosts=hosts, members_of=names)

    fleet = fleets.Fleet(call.snapshot(wanted))
    plan = undos.make(fleet, written)
    ready = changes.ready(plan)
    asked = bool(ready) and not call.chosen.dry_run and applying.must_ask(call)
    if (
        not ready
        or call.chosen.dry_run
        or (asked and not applying.agrees(call, fleet, plan))
    ):
        exit_code = report.EXIT_FINDINGS if plan else report.EXIT_CLEAN
        remarks = ['Nothing was written.'] if ready else []
        return applying.conclude(
            call, fleet, outcome.preview(plan), remarks, exit_code, asked
        )

    with applying.journalled(call, fleet.snapshot, len(ready)) as writer:
        outcomes = writer.apply(plan)
    try:
        if writer.interruption:
            raise writer.interruption
        outcomes = outcome.confirm(
            outcomes, fleets.Fleet(call.snapshot(wanted))
        )
    except (errors.TenancyError, errors.Interrupted) as error:
        return applying.unconfirmed(call, fleet, outcomes, error)
    exit_code = report.EXIT_CLEAN if ready == plan else report.EXIT_FINDINGS
    return applying.conclude(
        call, fleet, outcomes, [_AFTERWARDS], exit_code, asked
    )
