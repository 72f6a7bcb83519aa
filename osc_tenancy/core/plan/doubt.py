"""Holding what a lost setting could alter, whichever value it had.

Without its stored value, a run goes by the default. It must not act on that
where it matters. Everything else goes ahead: above all, a new project is still
confined.
"""

from collections.abc import Iterable

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import holds, related
from osc_tenancy.core.plan.changes import Change, holding
from osc_tenancy.core.state import witnesses
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex


def of_lost_settings(
    views: Iterable[Verdicts], changes: list[Change]
) -> list[Change]:
    """A transfer has two ``views``: before its nodes move, and after."""
    for verdicts in views:
        for name in witnesses.lost(verdicts.cloud.snapshot):
            altered = _could_alter(name, verdicts, changes)
            reasons = dict.fromkeys(altered, holds.SettingLost(name))
            changes = holding(changes, reasons)
    return changes


def _could_alter(
    name: str, verdicts: Verdicts, changes: list[Change]
) -> Iterable[Change]:
    cloud, nodes = verdicts.cloud, verdicts.cloud.nodes.values()
    match name:
        case 'lessee':
            leased = (n for n in nodes if n.lessee and not n.automatic_lessee)
            return _concerning(cloud, changes, (n.uuid for n in leased))
        case 'shared-owner':
            owned = (node.uuid for node in nodes if node.owner)
            return _concerning(cloud, changes, owned)
        case 'exempt-project':
            # Any way onto a private machine may be an exempt project's.
            private = (
                p.node.uuid for p in verdicts.ownership.private.values()
            )
            return (c for c in _concerning(cloud, changes, private) if c.old)
        case 'dedicated-aggregate':
            vm_hosts = (provider.uuid for provider in cloud.vm_hosts)
            return [
                *_concerning(cloud, changes, vm_hosts),
                # The pool may still have a host that was meant to leave it.
                *_giving_the_pool(verdicts, changes),
            ]
        case 'confine':
            return [
                *_giving_the_pool(verdicts, changes),
                *_setting_free(cloud, changes),
            ]
        case 'shared-pool' | 'shared-aggregate' | 'unowned-nodes':
            # At its default, each of these only makes heal do less.
            return ()
    raise NotImplementedError(f'what could a lost --{name} alter?')


def _concerning(
    cloud: CloudIndex, changes: list[Change], machines: Iterable[str]
) -> list[Change]:
    """The pool's keys are left out, since they are what confines a project."""
    keys = [
        change
        for change in changes
        if change.is_tenant_key
        and change.target in cloud.aggregates
        and cloud.aggregates[change.target] is not cloud.pool
    ]
    return related.concerning(cloud, set(machines), changes, keys)


def _giving_the_pool(
    verdicts: Verdicts, changes: list[Change]
) -> list[Change]:
    """Return the pool's new keys by which a project would gain machines.

    A project that reaches everything can only lose by its first key.
    """
    cloud, settings = verdicts.cloud, verdicts.settings
    pools = related.pools(cloud, changes)
    return [
        change
        for change in changes
        if change.is_tenant_key
        and change.new
        and change.target in pools
        and (change.new in cloud.confined or settings.unconfined_reach_nothing)
    ]


def _setting_free(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Return the removals of keys that may be all that confines a project."""
    homes = {aggregate.uuid for aggregate in cloud.having_role(Role.PROJECT)}
    return [
        change
        for change in changes
        if change.is_tenant_key
        and change.target in homes
        and change.old in cloud.projects
        and change.old not in cloud.pooled
    ]
