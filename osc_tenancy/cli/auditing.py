"""``tenancy audit`` and ``tenancy snapshot save``."""

import collections

from osc_tenancy.cli import invocation, report, tables
from osc_tenancy.cloud import reader
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.findings.catalogue import Finding, Severity
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.files import documents

UNSTATED = (
    "Nova's settings were not given, so this is judged by the worse of the "
    'two pre-filter modes. Give --scheduler or --nova-conf.'
)


def audit(call: invocation.Invocation) -> report.Report:
    done = run_audit(call)
    found = call.metrics.found = done.findings
    summary = [
        f'{tally(found, done.ignored)} in '
        f'{catalogue.counted(done.cloud.nodes, "node")}'
        f'{under(done.settings)}.',
        *caveats(call, done),
    ]
    if any(finding.heals for finding in found):
        summary.append(f'Next: {call.command_line("heal", "--dry-run")}')
    return report.Report(
        tables.of_findings(done.cloud, found, call.output.compact),
        summary,
        report.EXIT_FINDINGS if failing(call, found) else report.EXIT_CLEAN,
        newsworthy=bool(found),
    )


def save_snapshot(call: invocation.Invocation) -> report.Report:
    snapshot = call.snapshot(reader.Wanted())
    documents.save_snapshot(call.args.file, snapshot)
    summary = (
        f'Saved {catalogue.counted(snapshot.nodes, "node")} and '
        f'{catalogue.counted(snapshot.projects, "project")} to '
        f'{call.args.file}.'
    )
    return report.Report(None, [summary], newsworthy=False)


def run_audit(call: invocation.Invocation) -> Audit:
    stated = call.stated
    snapshot = call.snapshot(stated.wanted)
    return Audit(snapshot, stated.settings(snapshot), stated.selection)


def threshold(call: invocation.Invocation) -> Severity:
    return Severity[call.chosen.fail_on.upper()]


def failing(
    call: invocation.Invocation, found: list[Finding]
) -> list[Finding]:
    worst_tolerated = threshold(call)
    return [f for f in found if f.severity <= worst_tolerated]


def tally(found: list[Finding], ignored: int = 0) -> str:
    counts = collections.Counter(finding.severity for finding in found)
    parts = [
        f'{count:,} drift'
        if severity is Severity.DRIFT
        else catalogue.counted(count, str(severity))
        for severity, count in sorted(counts.items())
    ]
    return ', '.join(parts or ['No findings']) + (
        f' ({ignored:,} ignored)' if ignored else ''
    )


def under(settings: Settings) -> str:
    modes = settings.scheduler.modes if settings.scheduler else []
    return f', under {" and ".join(modes)}' if modes else ''


def caveats(call: invocation.Invocation, done: Audit) -> list[str]:
    lines = [] if done.settings.scheduler else [UNSTATED]
    if call.chosen.snapshot:
        lines.append(
            f'This is the cloud as it was at {done.snapshot.taken_at}.'
        )
    return lines
