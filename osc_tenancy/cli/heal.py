"""``tenancy heal``."""

from typing import override

from msgspec.structs import replace

from osc_tenancy import errors, flags
from osc_tenancy.cli import summaries
from osc_tenancy.cli.audited import AuditedJob
from osc_tenancy.cli.checks import Due
from osc_tenancy.cli.job import Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import exit_codes, heal, next_step, prognosis
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import preview
from osc_tenancy.core.plan.repairs import policy
from osc_tenancy.core.state import labels, layers, lookup, stored
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot
from osc_tenancy.files import plans

# A saved plan carries these settings.
_IN_A_PLAN = *flags.JUDGING, *flags.NARROWING, flags.MODE, flags.ADOPT


def run_heal(run: Invocation) -> Report:
    options, connection, console = run
    healing, is_a_dry_run = options.healing, options.writing.dry_run
    if healing.plan and connection.is_a_file:
        raise errors.TenancyError('Give either --plan or --snapshot.')
    if healing.save_plan and not is_a_dry_run:
        raise errors.TenancyError('--save-plan needs --dry-run.')
    path = WritePath(run)
    if healing.plan and is_a_dry_run and not connection.has_a_login:
        return _saved_plan_alone(healing.plan, path)
    job = _HealByPlan(run, healing.plan) if healing.plan else _Heal(run)
    written = path.carry_out(job)
    audit, after = job.audit, job.after or job.audit
    remarks = []
    if after.ignored:
        remarks.append(f'Ignored: {labels.counted(after.ignored, "finding")}.')
    remarks += *summaries.of_kept_out(audit), *job.caveats()
    # nova.conf must change only after the aggregates really have.
    done = written.after or not written.plan.ready
    if done and (step := next_step.after_heal(after, console.command_line)):
        remarks.append(step)
    if healing.save_plan:
        user = None if connection.is_a_file else connection.services.user
        plans.save(
            healing.save_plan,
            audit,
            written.plan,
            user,
            written.shortfalls,
            remarks,
        )
    report = path.report(written, remarks, options.reporting.failing_severity)
    if not options.reporting.metrics_file:
        return report
    report = report._replace(monitored=after.monitored())
    if not written.after:
        return report._replace(findings=audit.findings, repaired=[])
    repaired = prognosis.ended(audit, after)
    return report._replace(findings=after.findings, repaired=repaired)


class _Heal(AuditedJob):
    can_do_without_a_probe = may_store = True

    def __init__(self, run: Invocation) -> None:
        super().__init__(run)
        self._max_revoke = run.options.healing.max_revoke
        self._fail_on = run.options.reporting.failing_severity
        self._see = f' See: {run.console.command_line("audit")}'
        #: The audit of the cloud that the run leaves, or would leave.
        self.after: Audit | None = None

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        audit = self.criteria.audit(stored.as_in_a_turn(snapshot))
        return self._plan(audit, self.criteria.policy(snapshot), shown)

    def _plan(
        self, audit: Audit, given: flags.Values, shown: list[Change] | None
    ) -> Plan:
        self.judge(audit, given)
        policy.refuse_needless_confining(audit.verdicts)
        storing = policy.for_heal(audit.snapshot, given)
        return heal.plan(audit, self._max_revoke, shown, storing)

    @override
    def check_due(self, plan: Plan) -> Due | None:
        return Due.after(self.audit)

    @override
    def shortfalls(self, written: Written) -> list[str]:
        after = self.audit
        if written.after:
            after = after.again(written.after)
        elif self.is_a_dry_run:
            after = after.following(written.plan.ready)
        self.after = after
        left = exit_codes.failing(after.findings, self._fail_on)
        if not left:
            return []
        lead = 'It would leave' if self.is_a_dry_run else 'Left over:'
        return [
            f'{lead} {summaries.of_findings(left)}.{self._see}',
            *summaries.first_few([f'{f.code}: {f.problem}' for f in left]),
        ]


class _HealByPlan(_Heal):
    def __init__(self, run: Invocation, file: str) -> None:
        super().__init__(run)
        self._file, self._saved = file, plans.load(file)
        self._given = run.options.given
        # An audit would not know the settings that the plan carries.
        self._see = ''
        self._settings_typed = any(
            flag.name in run.options.typed for flag in _IN_A_PLAN
        )
        run.connection.require_cloud(self._saved.cloud, file)

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        return Wanted.by(self._saved.settings)

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        saved, criteria = self._saved, self.criteria
        # A plan of format 1 has the names of the aggregates to adopt.
        names = lookup.Lookup(snapshot)
        adopt = frozenset(
            u for a in saved.settings.adopt for u in names.aggregates(a)
        )
        settings = replace(saved.settings, adopt=adopt)
        if self._settings_typed and (
            criteria.settings(snapshot) != settings
            or criteria.selection != saved.selection
        ):
            raise errors.TenancyError(
                f'{self._file} was made with other settings than '
                'these. It carries its own, so leave them out.'
            )
        checking = layers.checking(self._given, snapshot)
        snapshot = stored.as_in_a_turn(snapshot)
        # A default is policy only if the plan was going to store it.
        storing = {
            stored.setting_of(c.item) for c in saved.changes if c.is_setting
        }
        given = {n: flags.DEFAULTS[n] for n in flags.POLICY if n in storing}
        return self._plan(
            Audit(snapshot, settings, saved.selection, checking),
            {**given, **layers.policy_of(settings)},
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
    written = Written(
        plan, preview(plan.changes), shortfalls=[*saved.shortfalls]
    )
    return path.report(written, [*saved.remarks, remark])
