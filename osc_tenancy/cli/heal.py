"""``tenancy heal``."""

import argparse
from typing import override

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import summaries
from osc_tenancy.cli.audited import AuditedJob
from osc_tenancy.cli.checks import Due
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.job import Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.stated import Stated
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import exit_codes, heal, next_step, prognosis
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import preview
from osc_tenancy.core.state import labels, lookup
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot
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
    job = (
        _HealByPlan(options, connection, stated, settings_typed)
        if options.plan
        else _Heal(options, connection, stated, console.command_line('audit'))
    )
    written = path.carry_out(job)
    audit, after = job.audit, job.after or job.audit
    if options.save_plan:
        user = None if options.snapshot else connection.services.user
        plans.save(options.save_plan, audit, written.plan, user)

    remarks = []
    if after.ignored:
        remarks.append(f'Ignored: {labels.counted(after.ignored, "finding")}.')
    remarks += *summaries.of_kept_out(audit), *job.caveats()
    # nova.conf must change only after the aggregates really have.
    done = written.after or not written.plan.ready
    if done and (step := next_step.after_heal(after, console.command_line)):
        remarks.append(step)
    report = path.report(written, remarks, stated.fail_on)
    if not options.metrics_file:
        return report
    report = report._replace(monitored=after.monitored())
    if not written.after:
        return report._replace(findings=audit.findings, repaired=[])
    repaired = prognosis.ended(audit, after)
    return report._replace(findings=after.findings, repaired=repaired)


class _Heal(AuditedJob):
    can_do_without_a_probe = True

    def __init__(
        self,
        options: argparse.Namespace,
        connection: Connection,
        stated: Stated,
        audit_command: str | None,
    ) -> None:
        super().__init__(options, connection, stated)
        self._see = f' See: {audit_command}' if audit_command else ''
        #: The audit of the cloud that the run leaves, or would leave.
        self.after: Audit | None = None

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        audit = self.judge(self.stated.audit(snapshot))
        return heal.plan(audit, self.options.max_revoke, shown)

    @override
    def check_due(self, plan: Plan) -> Due | None:
        return Due.after(self.audit)

    @override
    def shortfalls(self, written: Written) -> list[str]:
        after = self.audit
        if written.after:
            after = after.again(written.after)
        elif self.options.dry_run:
            after = after.following(written.plan.ready)
        self.after = after
        left = exit_codes.failing(after.findings, self.stated.fail_on)
        if not left:
            return []
        lead = 'It would leave' if self.options.dry_run else 'Left over:'
        return [
            f'{lead} {summaries.of_findings(left)}.{self._see}',
            *summaries.first_few([f'{f.code}: {f.problem}' for f in left]),
        ]


class _HealByPlan(_Heal):
    def __init__(
        self,
        options: argparse.Namespace,
        connection: Connection,
        stated: Stated,
        settings_typed: bool,
    ) -> None:
        super().__init__(options, connection, stated, audit_command=None)
        self._saved = plans.load(options.plan)
        self._settings_typed = settings_typed
        connection.require_cloud(self._saved.cloud, options.plan)

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        return Wanted.by(self._saved.settings)

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        saved, stated = self._saved, self.stated
        # A plan of format 1 has the names of the aggregates to adopt.
        names = lookup.Lookup(snapshot)
        adopt = frozenset(
            u for a in saved.settings.adopt for u in names.aggregates(a)
        )
        settings = replace(saved.settings, adopt=adopt)
        if self._settings_typed and (
            stated.settings(snapshot) != settings
            or stated.selection != saved.selection
        ):
            raise errors.TenancyError(
                f'{self.options.plan} was made with other settings than '
                'these. It carries its own, so leave them out.'
            )
        checking = stated.checking(snapshot)
        return heal.plan(
            self.judge(Audit(snapshot, settings, saved.selection, checking)),
            self.options.max_revoke,
            saved.changes if shown is None else shown,
        )


def _saved_plan_alone(file: str, path: WritePath) -> Report:
    """Show a saved plan as it was made, to someone who has no login."""
    saved = plans.load(file)
    before = saved.before or Snapshot(
        saved.cloud, saved.made_at, None, (), (), (), ()
    )
    plan = heal.as_saved(before, saved.settings, saved.changes)
    by = f' by {saved.user.name}' if saved.user else ''
    remark = (
        f'This plan was made{by} at {saved.made_at}. With no login, it was '
        'not checked against the cloud as it is now.'
    )
    return path.report(Written(plan, preview(plan.changes)), [remark])


def _check_flags(options: argparse.Namespace) -> None:
    if options.plan and options.snapshot:
        raise errors.TenancyError('Give either --plan or --snapshot.')
    if options.save_plan and not options.dry_run:
        raise errors.TenancyError('--save-plan needs --dry-run.')
