"""Findings about what Nova's scheduler is known to enforce."""

from collections.abc import Iterator

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.enforcement import SHELF_LIFE, Enforcement


def find(verdicts: Verdicts, known: Enforcement) -> Iterator[Finding]:
    if known.is_unknown and verdicts.ownership.private:
        since = f'in over {SHELF_LIFE.days} days' if known.probe else 'yet'
        yield Finding(
            Code.ENFORCEMENT_UNVERIFIED,
            f'Nobody has checked {since} what the scheduler enforces, and '
            'Nova ships with every mechanism off.',
            'Run: openstack tenancy probe',
        )
    stated, observed = known.stated, known.observed
    # If nothing at all is enforced, that is reported with its leaks.
    if stated and observed and observed.modes and known.modes_differ:
        yield Finding(
            Code.ENFORCEMENT_MISMATCH,
            f'The scheduler enforced {labels.modes(observed.modes)} when it '
            f'was probed, not {labels.modes(stated.modes)} as stated.',
            'State what it enforces, or '
            f'{remedies.reconfiguring(observed, stated)}',
        )
    if known.filter_rules_differ:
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
    is_off = not known.is_unknown and observed and not observed.prefilter
    if is_off and (settings.prefilter or settings.enforces_nothing):
        yield from _dormant_aggregates(verdicts)
    for name in verdicts.cloud.snapshot.killed_probes:
        yield Finding(
            Code.PROBE_LEFTOVER,
            f'A probe was killed, and left objects named {name}.',
            'The next one removes them: openstack tenancy probe',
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
