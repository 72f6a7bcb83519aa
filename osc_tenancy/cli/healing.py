"""``tenancy heal``: plan, check, ask, write, read back."""

import msgspec

from osc_tenancy import errors
from osc_tenancy.cli import applying, auditing, choices, invocation, report
from osc_tenancy.cloud import applier, reader
from osc_tenancy.core import audit as audits
from osc_tenancy.core import changes, findings, guard, model, outcome
from osc_tenancy.core import plan as plans
from osc_tenancy.core.outcome import Result
from osc_tenancy.files import documents
from osc_tenancy.v1 import flags

# Reading one node back costs about as much as listing this many.
_NODES_A_LOOKUP = 60
_STALE = "the node's entitlement changed during the run"


def heal(call: invocation.Invocation) -> report.Report:
    chosen = call.chosen
    _check_flags(call)
    audit, plan = _from_file(call) if chosen.plan else _afresh(call)
    if chosen.save_plan:
        documents.save_plan(
            chosen.save_plan,
            audit.snapshot,
            audit.settings,
            audit.selection,
            plan,
        )
    if chosen.dry_run or not changes.ready(plan):
        return _preview(call, audit, plan)
    _check_plan(call, audit, plan)
    asked = applying.must_ask(call)
    if asked:
        if not applying.agrees(call, audit.fleet, plan):
            remarks = ['Nothing was written.']
            return applying.conclude(
                call,
                audit.fleet,
                outcome.preview(plan),
                remarks,
                report.EXIT_FINDINGS,
                asked,
            )
        # The question may have stood for a long time.
        audit = _again(audit, call.snapshot(_wanted(audit)), adopting=True)
        plan = plans.restrict(audit, plan)
        _check_plan(call, audit, plan)
    return _apply(call, audit, plan, asked)


def _check_flags(call: invocation.Invocation) -> None:
    chosen = call.chosen
    for flag in flags.SNAPSHOT, flags.SAVE_PLAN:
        if getattr(chosen, flag.key) and not chosen.dry_run:
            raise errors.TenancyError(f'--{flag.name} needs --dry-run.')
    if chosen.plan and chosen.snapshot:
        raise errors.TenancyError('Give either --plan or --snapshot.')
    applying.check_columns(call)


def _afresh(
    call: invocation.Invocation,
) -> tuple[audits.Audit, list[changes.Change]]:
    audit = auditing.run_audit(call)
    return audit, plans.make(audit)


def _from_file(
    call: invocation.Invocation,
) -> tuple[audits.Audit, list[changes.Change]]:
    saved = documents.load_plan(call.chosen.plan)
    call.require_cloud(saved.cloud, call.chosen.plan)
    wanted = reader.Wanted(saved.settings.traits, saved.settings.host_filter)
    snapshot = call.snapshot(wanted)
    settled = (*flags.JUDGING, *flags.NARROWING, *flags.PLANNING)
    if choices.as_typed(call.args, settled) and (
        call.stated.settings(snapshot) != saved.settings
        or call.stated.selection != saved.selection
    ):
        raise errors.TenancyError(
            f'{call.chosen.plan} was made with other settings than these. '
            'It carries its own, so leave them out.'
        )
    audit = audits.Audit(snapshot, saved.settings, saved.selection)
    return audit, plans.restrict(audit, saved.changes)


def _wanted(audit: audits.Audit) -> reader.Wanted:
    return reader.Wanted(audit.settings.traits, audit.settings.host_filter)


def _again(
    audit: audits.Audit, snapshot: model.Snapshot, adopting: bool = False
) -> audits.Audit:
    settings = audit.settings
    if not adopting:
        settings = msgspec.structs.replace(settings, adopt=frozenset())
    return audits.Audit(snapshot, settings, audit.selection)


def _predict(audit: audits.Audit, plan: list[changes.Change]) -> audits.Audit:
    ready = changes.ready(plan)
    return (
        _again(audit, changes.simulate(audit.snapshot, ready))
        if ready
        else audit
    )


def _check_plan(
    call: invocation.Invocation,
    audit: audits.Audit,
    plan: list[changes.Change],
) -> None:
    after = _predict(audit, plan).survey
    guard.check(
        audit.survey, after, changes.ready(plan), call.chosen.max_revoke
    )


def _preview(
    call: invocation.Invocation,
    audit: audits.Audit,
    plan: list[changes.Change],
) -> report.Report:
    after, remarks = _predict(audit, plan), []
    if ready := changes.ready(plan):
        remarks.append('Nothing was written.')
        try:
            guard.check(
                audit.survey, after.survey, ready, call.chosen.max_revoke
            )
        except errors.TenancyError as refusal:
            remarks.append(f'A real run would stop here. {refusal}')
    if call.chosen.metrics_file:
        call.metrics.found = audit.findings
    return _conclude(call, audit, after, outcome.preview(plan), remarks)


def _apply(
    call: invocation.Invocation,
    audit: audits.Audit,
    plan: list[changes.Change],
    asked: bool,
) -> report.Report:
    with applying.journalled(
        call, audit.snapshot, len(changes.ready(plan))
    ) as writer:
        outcomes = writer.apply(plan)
        try:
            if writer.interruption:
                raise writer.interruption
            after, outcomes = _read_back(call, audit, outcomes, writer)
        except (errors.TenancyError, errors.Interrupted) as error:
            return applying.unconfirmed(call, audit.fleet, outcomes, error)
    call.metrics.found = after.findings
    return _conclude(call, audit, after, outcomes, [], asked)


def _read_back(
    call: invocation.Invocation,
    audit: audits.Audit,
    outcomes: list[outcome.Outcome],
    writer: applier.Applier,
) -> tuple[audits.Audit, list[outcome.Outcome]]:
    sent = [
        o.change
        for o in outcomes
        if o.result in (Result.APPLIED, Result.FAILED)
    ]
    touched = outcome.machines_touched(audit.fleet, sent)
    source = reader.Reader(call.services, _wanted(audit))
    if len(touched) * _NODES_A_LOOKUP <= len(audit.fleet.providers):
        after = _again(audit, source.again(touched, audit.snapshot))
    else:
        after = _again(audit, source.everything())
    outcomes = outcome.confirm(outcomes, after.fleet)
    applied = [o.change for o in outcomes if o.result is Result.APPLIED]
    stale = outcome.stale_grants(audit.survey, after.survey, applied)
    # Our own write may have opened a leak, so it does not wait for a rerun.
    retracted = writer.apply(outcome.retractions(stale))
    taken_back = [o.change for o in retracted if o.result is Result.APPLIED]
    if taken_back:
        after = _again(audit, changes.simulate(after.snapshot, taken_back))
    facts = {change.fact for change in taken_back}
    return after, [
        outcome.Outcome(
            o.change,
            Result.FAILED,
            _STALE
            + (', so it was taken back' if o.change.fact in facts else ''),
        )
        if o.change in stale
        else o
        for o in outcomes
    ]


def _conclude(
    call: invocation.Invocation,
    before: audits.Audit,
    after: audits.Audit,
    outcomes: list[outcome.Outcome],
    remarks: list[str],
    already_shown: bool = False,
) -> report.Report:
    pending = [
        o.change.finding or findings.Code.UNFINISHED
        for o in outcomes
        if o.result is not Result.APPLIED
    ]
    left = auditing.failing(call, after.findings)
    if left:
        remarks.append(
            f'Left over: {auditing.tally(left)}. See: '
            f'{call.command_line("audit")}'
        )
    if after.ignored:
        remarks.append(
            f'Ignored: {findings.counted(after.ignored, "finding")}.'
        )
    unfinished = left or any(
        code.severity <= auditing.threshold(call) for code in pending
    )
    return applying.conclude(
        call,
        before.fleet,
        outcomes,
        remarks + auditing.caveats(call, before),
        report.EXIT_FINDINGS if unfinished else report.EXIT_CLEAN,
        already_shown,
    )
