"""The exit code of each command. They follow ``nova-manage placement``."""

from collections.abc import Iterable

from osc_tenancy.core.findings.catalogue import Code, Finding, Severity
from osc_tenancy.core.plan.outcomes import Outcome, Result

CLEAN, ERROR, FINDINGS = 0, 1, 3


def failing(found: Iterable[Finding], fail_on: Severity) -> list[Finding]:
    return [finding for finding in found if finding.severity <= fail_on]


def of_audit(found: Iterable[Finding], fail_on: Severity) -> int:
    return FINDINGS if failing(found, fail_on) else CLEAN


def of_writing(
    outcomes: list[Outcome],
    left: Iterable[Finding] = (),
    fail_on: Severity = Severity.NOTE,
) -> int:
    """Judge a command by its changes, and the findings that it leaves."""
    if any(
        each.result in (Result.FAILED, Result.SKIPPED) for each in outcomes
    ):
        return ERROR
    # A change that only prepares for another counts as drift.
    pending = any(
        (change.finding or Code.UNFINISHED).severity <= fail_on
        for change, result, _ in outcomes
        if result is not Result.APPLIED
    )
    return FINDINGS if pending else of_audit(left, fail_on)
