"""The exit code of each command. They follow ``nova-manage placement``."""

from collections.abc import Iterable, Sized

from osc_tenancy import errors
from osc_tenancy.core.findings.catalogue import Code, Finding, Severity
from osc_tenancy.core.plan.outcomes import Outcome, Result, having

CLEAN, ERROR, FINDINGS = 0, 1, 3


def failing(found: Iterable[Finding], fail_on: Severity) -> list[Finding]:
    return [finding for finding in found if finding.severity <= fail_on]


def of_audit(found: Iterable[Finding], fail_on: Severity) -> int:
    return FINDINGS if failing(found, fail_on) else CLEAN


def of_writing(
    outcomes: list[Outcome],
    shortfalls: Sized,
    fail_on: Severity,
    trouble: BaseException | None = None,
) -> int:
    """Judge a command by the cloud that it leaves.

    ``shortfalls`` are the ways in which that cloud misses the command's goal.
    Writes that went through prove nothing, so they count for nothing here.
    """
    if isinstance(trouble, errors.Interrupted):
        return trouble.exit_code
    if trouble or having(outcomes, Result.FAILED, Result.SKIPPED):
        return ERROR
    # A change that only prepares for another counts as drift.
    pending = any(
        (change.finding or Code.UNFINISHED).severity <= fail_on
        for change, result, _ in outcomes
        if result is not Result.APPLIED
    )
    return FINDINGS if shortfalls or pending else CLEAN
