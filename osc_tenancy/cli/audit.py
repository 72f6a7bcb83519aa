"""``tenancy audit``."""

import argparse

from osc_tenancy.cli import digest, rows, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.stated import Stated
from osc_tenancy.core import exit_codes, next_step, prognosis
from osc_tenancy.core.state import belief, labels

_ONLY_THE_CERTAIN = 'this has only what is true under every mode'


def run(
    options: argparse.Namespace, connection: Connection, console: Console
) -> Report:
    stated = Stated(options)
    audit = stated.audit(stated.read(connection))
    found = prognosis.findings(audit, options.max_revoke)

    scheduler = audit.verdicts.settings.scheduler
    modes = ' and '.join(scheduler.modes if scheduler else ())
    summary = [
        f'{summaries.of_findings(found, audit.ignored)} in '
        f'{labels.counted(audit.cloud.nodes, "node")}'
        + (f', under {modes}.' if modes else '.'),
        *summaries.of_kept_out(audit),
        *summaries.caveats(audit, options.snapshot, _ONLY_THE_CERTAIN),
    ]
    if stated.files_read:
        summary.append(f'Read {", ".join(stated.files_read)}.')
    if step := next_step.after_audit(audit, found, console.command_line):
        summary.append(step)
    table = (
        digest.of_findings(found)
        if console.digests
        else rows.of_findings(audit.cloud, found, console.compact)
    )
    if len(table.rows) < len(found):
        summary.insert(1, summaries.GROUPED)
    return Report(
        table,
        summary,
        exit_codes.of_audit(found, stated.fail_on),
        newsworthy=bool(found),
        findings=found,
        # Audit makes no check, so it may have only a daily probe to go by.
        monitored=audit.monitored(at_best=belief.DAY),
    )
