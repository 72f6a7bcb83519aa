"""``tenancy heal``: plan, check, ask, write, read back."""

from osc_tenancy import errors
from osc_tenancy.cli import (
    applying,
    auditing,
    choices,
    invocation,
    read_back,
    report,
)
from osc_tenancy.cloud import reader
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import changes, gate, heal
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.outcomes import Outcome, Result, preview
from osc_tenancy.files import documents
from osc_tenancy.v1 import flags

Plan = list[Change]


def run(call: invocation.Invocation) -> report.Report:
    chosen = call.chosen
    _check_flags(call)
    if chosen.plan:
        audit, plan = _from_file(call)
    else:
        audit = auditing.run_audit(call)
        plan = heal.make(audit)
    if chosen.metrics_file:
        call.metrics.found = audit.findings
    if chosen.save_plan:
        documents.save_plan(chosen.save_plan, audit, plan)
    if chosen.dry_run or not changes.ready(plan):
        return _preview(call, audit, plan)

    gate.check(audit, audit.following(plan), plan, chosen.max_revoke)
    if applying.must_ask(call):
        if not applying.agrees(call, audit.cloud, plan):
            return applying.unwritten(call, audit.cloud, plan)
        # The question may have stood for a long time.
        snapshot = call.snapshot(reader.Wanted.by(audit.settings))
        audit = Audit(snapshot, audit.settings, audit.selection)
        plan = heal.restrict(audit, plan)
        gate.check(audit, audit.following(plan), plan, chosen.max_revoke)
    return _apply(call, audit, plan)


def _check_flags(call: invocation.Invocation) -> None:
    chosen = call.chosen
    for flag in flags.SNAPSHOT, flags.SAVE_PLAN:
        if getattr(chosen, flag.key) and not chosen.dry_run:
            raise errors.TenancyError(f'--{flag.name} needs --dry-run.')
    if chosen.plan and chosen.snapshot:
        raise errors.TenancyError('Give either --plan or --snapshot.')
    applying.check_columns(call)


def _from_file(call: invocation.Invocation) -> tuple[Audit, Plan]:
    saved = documents.load_plan(call.chosen.plan)
    call.require_cloud(saved.cloud, call.chosen.plan)
    snapshot = call.snapshot(reader.Wanted.by(saved.settings))
    settled = (*flags.JUDGING, *flags.NARROWING, *flags.PLANNING)
    if choices.as_typed(call.args, settled) and (
        call.stated.settings(snapshot) != saved.settings
        or call.stated.selection != saved.selection
    ):
        raise errors.TenancyError(
            f'{call.chosen.plan} was made with other settings than these. '
            'It carries its own, so leave them out.'
        )
    audit = Audit(snapshot, saved.settings, saved.selection)
    return audit, heal.restrict(audit, saved.changes)


def _preview(
    call: invocation.Invocation, audit: Audit, plan: Plan
) -> report.Report:
    after, remarks = audit.following(plan), []
    if changes.ready(plan):
        remarks.append(applying.NOTHING_WRITTEN)
        try:
            gate.check(audit, after, plan, call.chosen.max_revoke)
        except errors.TenancyError as refusal:
            remarks.append(f'A real run would stop here. {refusal}')
    return _conclude(call, audit, after, preview(plan), remarks)


def _apply(
    call: invocation.Invocation, audit: Audit, plan: Plan
) -> report.Report:
    with applying.journalled(
        call, audit.snapshot, audit.settings.rules, plan
    ) as writer:
        outcomes = writer.apply(plan)
        try:
            writer.raise_if_interrupted()
            after, outcomes = read_back.verify(
                call.services, audit, outcomes, writer
            )
        except (errors.TenancyError, errors.Interrupted) as error:
            return applying.unconfirmed(call, audit.cloud, outcomes, error)
    call.metrics.found = after.findings
    return _conclude(call, audit, after, outcomes, [])


def _conclude(
    call: invocation.Invocation,
    before: Audit,
    after: Audit,
    outcomes: list[Outcome],
    remarks: list[str],
) -> report.Report:
    if left := auditing.failing(call, after.findings):
        lead = 'It would leave' if call.chosen.dry_run else 'Left over:'
        see = '' if call.chosen.plan else f' See: {call.command_line("audit")}'
        remarks.append(f'{lead} {auditing.tally(left)}.{see}')
    if after.ignored:
        remarks.append(
            f'Ignored: {catalogue.counted(after.ignored, "finding")}.'
        )
    pending = {
        (change.finding or Code.UNFINISHED).severity
        for change, result, _ in outcomes
        if result is not Result.APPLIED
    }
    unfinished = left or any(
        each <= auditing.threshold(call) for each in pending
    )
    return applying.conclude(
        call,
        before.cloud,
        outcomes,
        remarks + auditing.caveats(call, before),
        report.EXIT_FINDINGS if unfinished else report.EXIT_CLEAN,
    )
