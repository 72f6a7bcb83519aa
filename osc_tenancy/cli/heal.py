"""``tenancy heal``."""

import argparse

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import deciding, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.stated import Stated
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import exit_codes, heal, next_step, prognosis
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.state import labels, lookup
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import plans


def run(
    options: argparse.Namespace,
    connection: Connection,
    console: Console,
    settings_typed: bool,
) -> Report:
    _check_flags(options)
    path, stated = WritePath(options, connection, console), Stated(options)
    if options.plan and options.dry_run and not connection.has_a_login:
        return _saved_plan_alone(options.plan, path)
    if options.plan:
        audit, reviewed = _from_file(
            options.plan, connection, stated if settings_typed else None
        )
    else:
        audit, reviewed = stated.audit(stated.read(connection)), None
    plan = heal.plan(audit, options.max_revoke, reviewed)
    settled, remarks = deciding.settled(
        audit, bool(plan.changes), options, connection, console
    )
    if settled is not audit:
        audit, plan = settled, heal.plan(settled, options.max_revoke, reviewed)
    if options.save_plan:
        user = None if options.snapshot else connection.services.user
        plans.save(options.save_plan, audit, plan, user)

    def replan(newer: Snapshot, shown: list[Change]) -> Plan:
        fresh = Audit(newer, audit.settings, audit.selection)
        return heal.plan(fresh, options.max_revoke, shown)

    written = path.carry_out(plan, lambda _: Wanted.by(audit.settings), replan)
    known = after = audit
    if written.after:
        known = after = audit.again(written.after)
    elif options.dry_run:
        after = audit.following(plan.ready)

    left = exit_codes.failing(after.findings, stated.fail_on)
    if left and not written.trouble:
        lead = 'It would leave' if options.dry_run else 'Left over:'
        see = '' if options.plan else f' See: {console.command_line("audit")}'
        remarks.append(f'{lead} {summaries.of_findings(left)}.{see}')
        remarks += summaries.of_what_is_left(left)
    if after.ignored:
        remarks.append(f'Ignored: {labels.counted(after.ignored, "finding")}.')
    remarks += summaries.of_kept_out(audit)
    remarks += summaries.caveats(audit, options.snapshot)
    # nova.conf must change only after the aggregates really have.
    done = written.after or not plan.ready
    if done and (step := next_step.after_heal(after, console.command_line)):
        remarks.append(step)
    exit_code = exit_codes.of_writing(written.outcomes, left, stated.fail_on)
    report = path.report(written, exit_code, remarks)
    if not options.metrics_file:
        return report
    repaired = prognosis.ended(audit, known) if written.after else []
    return report._replace(findings=known.findings, repaired=repaired)


def _saved_plan_alone(file: str, path: WritePath) -> Report:
    """Show a saved plan as it was made, to someone who has no login."""
    saved = plans.load(file)
    before = saved.before or Snapshot(
        saved.cloud, saved.made_at, None, (), (), (), ()
    )
    written = path.preview(
        heal.as_saved(before, saved.settings, saved.changes)
    )
    by = f' by {saved.user.name}' if saved.user else ''
    remark = (
        f'This plan was made{by} at {saved.made_at}. With no login, it was '
        'not checked against the cloud as it is now.'
    )
    return path.report(
        written, exit_codes.of_writing(written.outcomes), [remark]
    )


def _check_flags(options: argparse.Namespace) -> None:
    if options.plan and options.snapshot:
        raise errors.TenancyError('Give either --plan or --snapshot.')
    if options.save_plan and not options.dry_run:
        raise errors.TenancyError('--save-plan needs --dry-run.')


def _from_file(
    path: str, connection: Connection, restated: Stated | None
) -> tuple[Audit, list[Change]]:
    saved = plans.load(path)
    connection.require_cloud(saved.cloud, path)
    snapshot = connection.snapshot(Wanted.by(saved.settings))
    # A plan of format 1 has the names of the aggregates to adopt.
    names = lookup.Lookup(snapshot)
    adopt = frozenset(
        u for a in saved.settings.adopt for u in names.aggregates(a)
    )
    settings = replace(saved.settings, adopt=adopt)
    if restated and (
        restated.settings(snapshot) != settings
        or restated.selection != saved.selection
    ):
        raise errors.TenancyError(
            f'{path} was made with other settings than these. It carries its '
            'own, so leave them out.'
        )
    return Audit(snapshot, settings, saved.selection), saved.changes
