"""Advice that more than one finding gives."""

import shlex

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.state import aggregates, labels
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import (
    PREFILTER_OPTION,
    REQUIRED_OPTION,
    Scheduler,
)
from osc_tenancy.core.state.snapshot import Aggregate, Provider

_KEYS_IN_A_SENTENCE = 3

PROBE = 'openstack tenancy probe'
ALIGN_THE_FILTER = 'Make [tenancy] in nova.conf agree with the settings here.'
SPLIT_THE_HOST = (
    'The host filter cannot tell nodes apart. Give each tenant its own '
    'nova-compute (shard or conductor group), or turn on the pre-filter or '
    'the owner filter and take the host out of its tenant aggregates.'
)


def in_ironic(words: str) -> str:
    """By default, Ironic hides other projects' nodes even from an admin."""
    return f'with a login to the system, run: openstack baremetal node {words}'


def adopting(verdicts: Verdicts, aggregate: Aggregate) -> str:
    """Say what adoption would remove, ending with the flag to copy."""
    inexact = [
        key
        for key, value in aggregates.tenant_keys(aggregate).items()
        if not verdicts.cloud.spellings.matches(value)
    ]
    removed = 'the private nodes that are not for all of its projects'
    if inexact and not aggregate.hosts:
        keys = labels.listed(inexact[:_KEYS_IN_A_SENTENCE], len(inexact))
        removed = f'{keys}, and {removed}'
    elif inexact and verdicts.settings.host_filter:
        removed += ', and its inexact keys once it has no hosts'
    return (
        'to give each of its projects an exact key, and remove '
        f'{removed}, heal with --adopt {aggregate.uuid}'
    )


def pooling_disk(cloud: CloudIndex, host: Provider) -> str:
    """Say how pooled projects get to a VM host that has only shared disk."""
    disk = labels.provider(cloud, min(host.disk_from))
    first = '' if cloud.pool else _creating(cloud, aggregates.POOL_NAME)
    return (
        f'add its sharing provider {disk} to the pool in Placement, if every '
        f'host there can use that disk{first}. Otherwise enforce with the '
        'owner filter, which needs no pool'
    )


def keeping_disk(
    cloud: CloudIndex, host: Provider, project: str, is_dedicated: bool
) -> str:
    """Say how one project keeps such a host, even if it lacks the pool."""
    disk = min(host.disk_from)
    lead = f'add its sharing provider {labels.provider(cloud, disk)} to'
    ways = [] if project in cloud.pooled else cloud.aggregates_of(host)
    for aggregate in ways:
        if project in cloud.tenants(aggregate) and all(
            member.uuid != disk for member in cloud.members(aggregate)
        ):
            where = labels.aggregate(cloud, aggregate.name)
            return f'{lead} {where} in Placement'
    if not is_dedicated:
        return pooling_disk(cloud, host)
    name = aggregates.NAME_PREFIX + project
    marker = aggregates.PROJECT_MARKER_PREFIX + project
    first = '' if marker in cloud.markers.values() else _creating(cloud, name)
    return f'{lead} {labels.aggregate(cloud, name)} in Placement{first}'


def _creating(cloud: CloudIndex, wanted: str) -> str:
    """Heal takes a blank aggregate for its own if it has such a name."""
    name = shlex.quote(aggregates.free_name(wanted, cloud.aggregate_names))
    return f' (create that aggregate first: openstack aggregate create {name})'


def reconfiguring(actual: Scheduler, wanted: Scheduler) -> str:
    """Say which lines of nova.conf turn one scheduler into the other."""
    lines = [
        f'set [scheduler] {option} = {str(new).lower()}'
        for option, old, new in (
            (
                PREFILTER_OPTION,
                actual.prefilter,
                wanted.prefilter,
            ),
            (
                REQUIRED_OPTION,
                actual.aggregate_required,
                wanted.aggregate_required,
            ),
        )
        if old != new
    ]
    if actual.owner_filter and not wanted.owner_filter:
        lines.append(
            'remove NodeOwnerFilter from [filter_scheduler] enabled_filters'
        )
    if wanted.owner_filter and not actual.owner_filter:
        lines.append(
            'put NodeOwnerFilter first in [filter_scheduler] enabled_filters '
            '(with one available_filters line for '
            'nova.scheduler.filters.all_filters and one for '
            'osc_tenancy.scheduler.NodeOwnerFilter)'
        )
    return (
        f'in nova.conf {labels.listed(lines, len(lines))}. Then restart '
        f'nova-scheduler, and run: {PROBE}'
    )
