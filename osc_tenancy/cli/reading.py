"""``tenancy audit``, ``list`` and ``snapshot save``."""

from osc_tenancy.cli import digest, rows, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.report import Report, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import exit_codes, next_step, prognosis
from osc_tenancy.core.access import counts
from osc_tenancy.core.state import belief, labels
from osc_tenancy.files import snapshots

_COLUMNS = 'Owned', 'Leased', 'Reachable', 'Wrongly Reachable', 'Locked Out'
_SHORT_COLUMNS = 'Owned', 'Leased', 'Reachable', 'Wrongly', 'Locked Out'
_ONLY_THE_CERTAIN = 'this has only what is true under every mode'


def audit(run: Invocation) -> Report:
    options, connection, console = run
    criteria = run.criteria()
    audit = criteria.audit(criteria.read(connection))
    found = prognosis.findings(audit, options.healing.max_revoke)

    summary = [
        summaries.of_audit(audit, found),
        *summaries.of_kept_out(audit),
        *summaries.caveats(audit, connection.is_a_file, _ONLY_THE_CERTAIN),
    ]
    if criteria.files_read:
        summary.append(f'Read {", ".join(criteria.files_read)}.')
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
        exit_codes.of_audit(found, options.reporting.failing_severity),
        newsworthy=bool(found),
        findings=found,
        # Audit makes no check, so it may have only a daily probe to go by.
        monitored=audit.monitored(at_best=belief.DAY),
    )


def list_projects(run: Invocation) -> Report:
    _, connection, console = run
    criteria = run.criteria()
    audit = criteria.audit(
        criteria.read(connection, criteria.wanted(traits=False))
    )
    counted = counts.by_project(audit.verdicts)
    if console.compact:
        table = Table(
            ('Project', *_SHORT_COLUMNS),
            [
                (labels.project(audit.cloud, p.id), *rest)
                for p, *rest in counted
            ],
        )
    else:
        table = Table(
            ('ID', 'Name', *_COLUMNS),
            [(p.id, p.name, *rest) for p, *rest in counted],
        )
    return Report(table, summaries.caveats(audit, connection.is_a_file))


def save_snapshot(connection: Connection, path: str) -> Report:
    snapshot = connection.snapshot(Wanted(all_occupants=True, room=True))
    snapshots.save(path, snapshot)
    summary = (
        f'Saved {labels.counted(snapshot.nodes, "node")} and '
        f'{labels.counted(snapshot.projects, "project")} to {path}.'
    )
    return Report(None, [summary], newsworthy=False)
