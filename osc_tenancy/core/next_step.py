"""The next step on the way from a stock cloud to a safe one.

The way is: prepare the aggregates, turn the pre-filter on, probe, and then
have Nova require an aggregate.
"""

from collections.abc import Callable, Collection

from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.findings.catalogue import (
    Basis,
    Code,
    Finding,
    Severity,
)
from osc_tenancy.core.state import record
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import (
    PREFILTER_OPTION,
    REQUIRED_OPTION,
    Scheduler,
)

#: Returns the command line for one of our commands.
type Command = Callable[[str], str]


def after_probe(
    modes: Collection[str],
    stored_modes: Collection[str],
    has_a_pool: bool,
    command: Command,
) -> str:
    seen, wanted = (
        Scheduler.from_modes(each, Rules()) for each in (modes, stored_modes)
    )
    if not (modes or stored_modes):
        wanted = Scheduler(prefilter=True)
    if record.strength(modes) >= record.strength(wanted.modes):
        return f'Next: {command("audit")}'
    if wanted.prefilter and not (seen.prefilter or has_a_pool):
        return _prepare(command)
    return following(remedies.reconfiguring(seen, wanted), command)


def following(remedy: str, command: Command) -> str:
    """Make a remedy the next step, on the cloud that this run was given."""
    return f'Next: {remedy.replace(remedies.PROBE, command("probe"))}'


def after_audit(
    audit: Audit, found: list[Finding], command: Command
) -> str | None:
    known = audit.enforcement
    if known.is_unknown:
        return f'Next: {command("probe")}' if found else None
    if step := _regaining_trust(found, command):
        return step
    if known.settings.enforces_nothing:
        return _prepare(command)
    if any(finding.heals for finding in found):
        return f'Next: {command("heal")} --dry-run'
    return after_heal(audit, command)


def after_heal(audit: Audit, command: Command) -> str | None:
    """Lead on to nova.conf, once nothing else is wrong."""
    known, left = audit.enforcement, audit.findings
    observed, settings = known.observed, known.settings
    if not observed:
        return None
    if step := _regaining_trust(left, command):
        return step
    if settings.enforces_nothing:
        return _prepare(command)
    if any(
        f.severity <= Severity.LOCKOUT and f.code.basis is not Basis.SCHEDULER
        for f in left
    ):
        return None
    if settings.prefilter and not observed.prefilter:
        return _turn_on(PREFILTER_OPTION, command)
    if observed.modes == ['prefilter'] and audit.cloud.pool:
        return (
            'Until its first heal, a new project reaches every node. '
            + _turn_on(REQUIRED_OPTION, command)
        )
    return None


def _regaining_trust(found: list[Finding], command: Command) -> str | None:
    """While the scheduler is weaker or unverified, all else can wait."""
    codes = Code.ENFORCEMENT_WEAKENED, Code.ENFORCEMENT_UNVERIFIED
    return next(
        (following(f.remedy, command) for f in found if f.code in codes), None
    )


def _prepare(command: Command) -> str:
    return (
        f'Next, prepare the aggregates: {command("heal")} --scheduler '
        'prefilter --dry-run'
    )


def _turn_on(option: str, command: Command) -> str:
    return (
        f'Next: set [scheduler] {option} = true in nova.conf, restart '
        f'nova-scheduler, and run: {command("probe")}'
    )
