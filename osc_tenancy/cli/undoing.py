"""``tenancy undo``."""

from osc_tenancy import errors
from osc_tenancy.cli import applying, invocation, report
from osc_tenancy.cloud import reader
from osc_tenancy.core import changes, outcome
from osc_tenancy.core import fleet as fleets
from osc_tenancy.core import undo as undos
from osc_tenancy.files import journal

_AFTERWARDS = 'Any leak that the run closed is open again until the next heal.'


def undo(call: invocation.Invocation) -> report.Report:
    applying.check_columns(call)
    record = journal.load(call.args.file)
    call.require_cloud(record.cloud, call.args.file)
    wanted = reader.Wanted(
        hosts=any(
            change.kind is changes.Kind.HOST for change in record.written
        ),
        members_of={c.aggregate for c in record.written if c.aggregate},
    )
    fleet = fleets.Fleet(call.snapshot(wanted))
    plan = undos.make(fleet, record)
    if call.chosen.dry_run or not changes.ready(plan):
        return applying.unwritten(call, fleet, plan)
    if applying.must_ask(call):
        if not applying.agrees(call, fleet, plan):
            return applying.unwritten(call, fleet, plan)
        # The question may have stood for a long time.
        agreed = {change.fact for change in changes.ready(plan)}
        fleet = fleets.Fleet(call.snapshot(wanted))
        plan = undos.make(fleet, record, only=agreed)

    with applying.journalled(
        call, fleet.snapshot, record.rules, plan
    ) as writer:
        outcomes = writer.apply(plan)
    try:
        writer.raise_if_interrupted()
        outcomes = outcome.confirm(
            outcomes, fleets.Fleet(call.snapshot(wanted))
        )
    except (errors.TenancyError, errors.Interrupted) as error:
        return applying.unconfirmed(call, fleet, outcomes, error)
    all_done = changes.ready(plan) == plan
    exit_code = report.EXIT_CLEAN if all_done else report.EXIT_FINDINGS
    return applying.conclude(call, fleet, outcomes, [_AFTERWARDS], exit_code)
