"""``tenancy heal``."""

import argparse

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import probe, summaries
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
from osc_tenancy.core.state import labels, layers, lookup, stored
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import plans

_WILL_PROBE = (
    'A real run first asks the scheduler what it enforces, which may change '
    'this plan. --no-probe skips that.'
)


def run(
    options: argparse.Namespace,
    connection: Connection,
    console: Console,
    settings_typed: bool,
) -> Report:
    _check_flags(options)
    path, stated = WritePath(options, connection, console), Stated(options)
    if options.plan:
        audit, reviewed = _from_file(
            options.plan, connection, stated if settings_typed else None
        )
    else:
        audit, reviewed = stated.audit(stated.read(connection)), None
    remarks = []
    try:
        layers.refuse_contradictions(audit.settings, audit.snapshot)
    except errors.TenancyError as refusal:
        if not options.dry_run:
            raise
        remarks.append(f'A real run would stop here. {refusal}')
    plan = heal.plan(audit, options.max_revoke, reviewed)
    if options.probe is not False and audit.enforcement.calls_for_a_probe(
        bool(plan.changes)
    ):
        if options.dry_run:
            remarks.append(_WILL_PROBE)
        elif probed := _probed(audit, connection, console):
            audit, plan = (
                probed,
                heal.plan(probed, options.max_revoke, reviewed),
            )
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


def _probed(
    audit: Audit, connection: Connection, console: Console
) -> Audit | None:
    """Probe, and return the same audit in the light of that."""
    snapshot = audit.snapshot
    try:
        # A snapshot leaves out the aggregates of killed probes.
        found = connection.services.nova.aggregates()
        seen = probe.observe(connection, console, found)
    except errors.TenancyError as error:
        console.say(f'{error} Going on without a probe.')
        return None
    probed = stored.with_observation(replace(snapshot, killed_probes=()), seen)
    return Audit(probed, audit.settings, audit.selection)


def _check_flags(options: argparse.Namespace) -> None:
    if options.plan and options.snapshot:
        raise errors.TenancyError('Give either --plan or --snapshot.')
    for flag, value in (
        ('--snapshot', options.snapshot),
        ('--save-plan', options.save_plan),
    ):
        if value and not options.dry_run:
            raise errors.TenancyError(f'{flag} needs --dry-run.')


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
