"""Which findings a heal would repair, read off its plan."""

from collections.abc import Iterator
import itertools

from osc_tenancy.core import heal
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.holds import Hold


def findings(audit: Audit, max_revoke: float) -> list[Finding]:
    """Mark each finding that heal would end, or say why heal holds it."""
    plan = heal.plan(audit, max_revoke)
    repaired = set(map(id, ended(audit, audit.following(plan.ready))))
    holds: dict[tuple[Code | None, str | None], Hold] = {}
    for change in plan.changes:
        if change.held:
            for subject in _subjects_of_change(change):
                holds.setdefault((change.finding, subject), change.held)

    def judged(finding: Finding) -> Finding:
        if id(finding) in repaired:
            return finding._replace(heals=True)
        for subject in _subjects_of_finding(finding):
            if hold := holds.get((finding.code, subject)):
                reason = hold.words(plan.cloud)
                return finding._replace(remedy=f'Heal holds this: {reason}')
        return finding

    return list(map(judged, audit.findings))


def ended(before: Audit, after: Audit) -> list[Finding]:
    """Return the findings that are gone from a later audit."""
    remaining = {
        (_place(finding), node, project)
        for finding in after.findings
        for node in (finding.only_node, None)
        for project in (finding.only_project, None)
    }
    return [
        finding
        for finding in before.findings
        if (_place(finding), finding.only_node, finding.only_project)
        not in remaining
    ]


def _place(finding: Finding) -> tuple[str | None, ...]:
    aggregate = finding.aggregate.uuid if finding.aggregate else None
    return (
        finding.code,
        finding.provider,
        finding.host,
        finding.trait,
        aggregate,
    )


def _subjects_of_change(change: Change) -> tuple[str | None, ...]:
    return change.target, change.item, change.node, change.project, None


def _subjects_of_finding(finding: Finding) -> Iterator[str | None]:
    """Yield what a finding is about, the most particular first."""
    aggregate = finding.aggregate.uuid if finding.aggregate else None
    yield from filter(
        None, (finding.provider, finding.host, finding.only_node)
    )
    yield from itertools.islice(finding.projects, 1)
    yield aggregate
