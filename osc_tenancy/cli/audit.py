"""``tenancy audit``."""

import argparse

from osc_tenancy.cli import rows, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.stated import Stated
from osc_tenancy.core import exit_codes, prognosis
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.state import labels


def run(
    options: argparse.Namespace, connection: Connection, console: Console
) -> Report:
    stated = Stated(options)
    snapshot = connection.snapshot(stated.wanted)
    audit = Audit(snapshot, stated.settings(snapshot), stated.selection)
    found = prognosis.findings(audit, options.max_revoke)

    scheduler = audit.settings.scheduler
    modes = ' and '.join(scheduler.modes if scheduler else ())
    summary = [
        f'{summaries.of_findings(found, audit.ignored)} in '
        f'{labels.counted(snapshot.nodes, "node")}'
        + (f', under {modes}.' if modes else '.'),
        *summaries.of_kept_out(audit),
        *summaries.caveats(audit, options.snapshot),
    ]
    if any(finding.heals for finding in found):
        summary.append(f'Next: {console.command_line("heal")} --dry-run')
    return Report(
        rows.of_findings(audit.cloud, found, console.compact),
        summary,
        exit_codes.of_audit(found, stated.fail_on),
        newsworthy=bool(found),
        findings=found,
    )
