"""Findings about what Nova's scheduler is known to enforce."""

from collections.abc import Iterator

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.belief import SHELF_LIFE, Belief, Trouble
from osc_tenancy.core.state.enforcement import Enforcement
from osc_tenancy.core.state.settings import Scheduler

_PROBE = 'Run: openstack tenancy probe'
PROBE_FIRST = Finding(
    Code.ENFORCEMENT_UNVERIFIED,
    'Nobody has checked yet what the scheduler enforces, and Nova ships with '
    'every mechanism off. Who can land where depends on that.',
    'Probe first: openstack tenancy probe',
)
# The problem and the remedy, for each way to be unverified.
_UNVERIFIED = {
    Trouble.FILTER_UNHEARD: (
        'The owner filter is stated, but it did not answer the last probe.',
        'It answers only as the first filter. In nova.conf, put '
        'NodeOwnerFilter first in [filter_scheduler] enabled_filters. Then '
        'restart nova-scheduler, and run: openstack tenancy probe',
    ),
    Trouble.EXPIRED: (
        f'No probe is dated within the last {SHELF_LIFE.days} days, and '
        'nova.conf may have changed since.',
        _PROBE,
    ),
    Trouble.STRANGER_LANDED: (
        "Since the last probe, a stranger's server has landed on a node that "
        'the scheduler should keep it from.',
        _PROBE,
    ),
    Trouble.DOUBTED: (
        'A light check has disagreed with the last probe. nova.conf may have '
        'changed, or differ between the schedulers.',
        "Compare each scheduler's nova.conf, and run: openstack tenancy probe",
    ),
    Trouble.CHECKS_FAIL: (
        'A check of what the scheduler enforces is overdue, and has failed.',
        'To see why, run: openstack tenancy probe',
    ),
}


def find(
    verdicts: Verdicts, known: Enforcement, belief: Belief
) -> Iterator[Finding]:
    """``leaks`` reports a scheduler that enforces nothing at all."""
    stated, observed, troubles = known.stated, known.observed, belief.troubles
    if known.lost and observed:
        troubles -= {Trouble.FILTER_UNHEARD}
        yield weakened(observed, known.lost)
    for trouble, (problem, remedy) in _UNVERIFIED.items():
        if trouble in troubles:
            yield Finding(Code.ENFORCEMENT_UNVERIFIED, problem, remedy)
    if (
        stated
        and observed
        and observed.modes
        and Trouble.OTHER_MODES in troubles
    ):
        yield Finding(
            Code.ENFORCEMENT_MISMATCH,
            f'The scheduler enforced {labels.modes(observed.modes)} when it '
            f'was probed, not {labels.modes(stated.modes)} as stated.',
            'State what it enforces, or '
            f'{remedies.reconfiguring(observed, stated)}',
        )
    if Trouble.OTHER_RULES in troubles:
        yield Finding(
            Code.ENFORCEMENT_MISMATCH,
            "The owner filter's rules differ from those used here, so it may "
            'admit projects that audit calls strangers.',
            'Make lessee, shared_owners, exempt_projects and unowned_nodes in '
            '[tenancy] of nova.conf agree with the settings here. If you '
            'change nova.conf, restart nova-scheduler and run: openstack '
            'tenancy probe',
        )
    settings = verdicts.settings
    is_off = observed and not observed.prefilter
    if is_off and (settings.prefilter or settings.enforces_nothing):
        yield from _dormant_aggregates(verdicts)
    for name in verdicts.cloud.snapshot.killed_probes:
        yield Finding(
            Code.PROBE_LEFTOVER,
            f'A check of the scheduler has left objects named {name}.',
            'The next heal removes them, and so does: openstack tenancy probe',
        )


def weakened(now: Scheduler, before: Scheduler) -> Finding:
    problem = (
        f'The scheduler enforces {labels.modes(now.modes)}, where it used to '
        f'enforce {labels.modes(before.modes)}.'
    )
    if flags := ' '.join(f'--scheduler {mode}' for mode in now.modes):
        problem += f' If that is meant, settings set {flags} accepts it.'
    return Finding(
        Code.ENFORCEMENT_WEAKENED,
        problem,
        f'To restore it, {remedies.reconfiguring(now, before)}',
    )


def _dormant_aggregates(verdicts: Verdicts) -> Iterator[Finding]:
    """Find the operator's aggregates that the pre-filter would wake."""
    cloud = verdicts.cloud
    for aggregate in cloud.having_role(Role.OPERATORS, Role.ADOPTED):
        named = cloud.tenants(aggregate, loosely=True)
        if confined := named - verdicts.ownership.poolable:
            members = [
                p for p in cloud.members(aggregate) if p.kind == 'compute'
            ]
            yield Finding(
                Code.DORMANT_AGGREGATE,
                f'Once the pre-filter is on, aggregate {aggregate.name} will '
                f'confine {labels.projects(cloud, confined)} to its '
                f'{labels.counted(members, "machine")} and their own nodes.',
                'If that is not meant, remove its tenant keys and heal again.',
                projects=sorted(confined),
                aggregate=aggregate,
            )
