"""The sentences that follow a command's rows."""

import collections

from osc_tenancy.cli import digest
from osc_tenancy.cli.job import Written
from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Finding, Severity
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.state import labels

GROUPED = 'Rows that repeat are grouped; --long gives each.'
_BY_THE_WORSE = 'this is judged by the worse of the two pre-filter modes'
_RULES_TO_NAME = 3
_PROBLEMS_TO_NAME = 5
_SHIFTS = {
    Shift.LEAK_OPENED: ('let onto', 'node'),
    Shift.OWN_LOST: ('shut out of', 'node'),
    Shift.SHARED_LOST: ('shut out of', 'machine'),
    Shift.LEAK_CLOSED: ('shut out of', 'node'),
    Shift.OWN_GAINED: ('let onto', 'node'),
    Shift.SHARED_GAINED: ('let onto', 'machine'),
}


def of_audit(audit: Audit, found: list[Finding]) -> str:
    """Say what was found, in how much of the cloud, and under which modes."""
    line = of_findings(found, len(audit.ignored))
    if not found:
        line = f'Clean: {line.lower()}'
    if audit.narrowing.machines or audit.narrowing.projects:
        line += ' in the part of the cloud asked about'
    else:
        line += f' in {labels.counted(audit.cloud.nodes, "node")}'
    scheduler = audit.verdicts.settings.scheduler
    if scheduler and scheduler.modes:
        line += f', under {labels.modes(scheduler.modes)}'
    return f'{line}.'


def of_findings(found: list[Finding], ignored: int = 0) -> str:
    counts = collections.Counter(finding.severity for finding in found)
    parts = [
        f'{count:,} drift'
        if severity is Severity.DRIFT
        else labels.counted(count, str(severity))
        for severity, count in sorted(counts.items())
    ]
    return ', '.join(parts or ['No findings']) + (
        f' ({ignored:,} ignored)' if ignored else ''
    )


def first_few(problems: list[str]) -> list[str]:
    """Name the worst, so that cron's mail can be acted on."""
    lines = [f'  {problem}' for problem in problems[:_PROBLEMS_TO_NAME]]
    more = len(problems) - len(lines)
    return [*lines, f'  ... and {more:,} more'] if more else lines


def of_shortfalls(problems: list[str], written: Written) -> list[str]:
    if not problems:
        return []
    is_so = written.after or not written.plan.ready
    return [
        'This is not done:' if is_so else 'This would not be done:',
        *first_few(problems),
    ]


def of_outcomes(outcomes: list[Outcome]) -> str:
    counts = collections.Counter(each.result for each in outcomes)
    parts = [f'{counts[r]:,} {r}' for r in reversed(Result) if counts[r]]
    return f'Changes: {", ".join(parts)}.' if parts else 'Nothing to change.'


def of_effect(plan: Plan) -> list[str]:
    parts = []
    for shift, (verb, noun) in _SHIFTS.items():
        if not (extent := plan.effect.get(shift)):
            continue
        noun = f'{" or ".join(digest.by_adjective(plan, shift))} {noun}'
        parts.append(
            f'{labels.counted(extent.counts, "project")} {verb} '
            f'{labels.counted(extent.providers, noun)}'
        )
    return [f'Effect: {"; ".join(parts)}.'] if parts else []


def caveats(
    audit: Audit, from_file: bool, if_unknown: str = _BY_THE_WORSE
) -> list[str]:
    known, lines = audit.enforcement, []
    if known.is_unknown:
        lines.append(f'What Nova enforces is not known, so {if_unknown}.')
    elif known.probe and (checked_at := audit.belief.checked_at):
        lines.append(
            f'The scheduler enforced {labels.modes(known.probe.modes)} when '
            f'it was last checked, at {checked_at:%Y-%m-%d %H:%M %Z}.'
        )
    if modes := audit.belief.on_trust:
        lines.append(
            f'This takes {" and ".join(modes)} as stated, not verified.'
        )
    if known.stated and (filters := known.stated.site_filters):
        lines.append(
            f'This cannot judge what {", ".join(filters)} may refuse.'
        )
    if from_file:
        lines.append(
            f'This is the cloud as it was at {audit.snapshot.taken_at}.'
        )
    return lines


def of_kept_out(audit: Audit) -> list[str]:
    """Say which ignore rules keep shared capacity from pooled projects."""
    if not audit.kept_out_of_pool:
        return []
    rules = sorted(set(audit.kept_out_of_pool.values()))
    named = labels.listed(map(str, rules[:_RULES_TO_NAME]), len(rules))
    machines = labels.counted(audit.kept_out_of_pool, 'shared machine')
    return [
        f'Kept out of the pool by {named}: {machines}, which pooled projects '
        'do without.'
    ]
