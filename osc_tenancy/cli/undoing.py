"""``tenancy undo``."""

from osc_tenancy import errors
from osc_tenancy.cli import applying, invocation, report
from osc_tenancy.cloud import reader
from osc_tenancy.core.plan import changes, undo
from osc_tenancy.core.plan.changes import Kind
from osc_tenancy.core.plan.outcomes import confirm
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.files import journal

_AFTERWARDS = 'Any leak that the run closed is open again until the next heal.'


def run(call: invocation.Invocation) -> report.Report:
    applying.check_columns(call)
    record = journal.load(call.args.file)
    call.require_cloud(record.cloud, call.args.file)
    wanted = reader.Wanted(
        hosts=any(change.kind is Kind.HOST for change in record.written),
        members_of={c.aggregate for c in record.written if c.aggregate},
    )
    cloud = CloudIndex(call.snapshot(wanted))
    plan = undo.make(cloud, record)
    if call.chosen.dry_run or not changes.ready(plan):
        return applying.unwritten(call, cloud, plan)
    if applying.must_ask(call):
        if not applying.agrees(call, cloud, plan):
            return applying.unwritten(call, cloud, plan)
        # The question may have stood for a long time.
        agreed = {change.fact for change in changes.ready(plan)}
        cloud = CloudIndex(call.snapshot(wanted))
        plan = undo.make(cloud, record, only=agreed)

    with applying.journalled(
        call, cloud.snapshot, record.rules, plan
    ) as writer:
        outcomes = writer.apply(plan)
    try:
        writer.raise_if_interrupted()
        outcomes = confirm(outcomes, CloudIndex(call.snapshot(wanted)))
    except (errors.TenancyError, errors.Interrupted) as error:
        return applying.unconfirmed(call, cloud, outcomes, error)
    all_done = changes.ready(plan) == plan
    exit_code = report.EXIT_CLEAN if all_done else report.EXIT_FINDINGS
    return applying.conclude(call, cloud, outcomes, [_AFTERWARDS], exit_code)
