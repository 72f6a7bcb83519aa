"""Holding what a lost setting could alter, whichever value it had.

Without its stored value, a run goes by the default. It must not act on that
where it matters. Everything else goes ahead: above all, a new project is still
confined.
"""

from collections.abc import Callable, Iterable

from osc_tenancy import flags
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import holds, related
from osc_tenancy.core.plan.changes import Change, holding
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.plan.rehearsal import host_is_open
from osc_tenancy.core.state import witnesses
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex

type _Finder = Callable[[Verdicts, list[Change]], list[Change]]


def of_lost_settings(
    views: Iterable[Verdicts], changes: list[Change]
) -> list[Change]:
    """A transfer has two ``views``: before its nodes move, and after."""
    for verdicts in dict.fromkeys(views):
        for name in witnesses.lost(verdicts.cloud.snapshot):
            altered = [
                c
                for find in _COULD_ALTER[name]
                for c in find(verdicts, changes)
            ]
            reasons = dict.fromkeys(altered, holds.SettingLost(name))
            changes = holding(changes, reasons)
    return changes


def _of_leased_nodes(
    verdicts: Verdicts, changes: list[Change]
) -> list[Change]:
    nodes = verdicts.cloud.nodes.values()
    leased = (n.uuid for n in nodes if n.lessee and not n.automatic_lessee)
    return _concerning(verdicts.cloud, changes, leased)


def _of_owned_nodes(verdicts: Verdicts, changes: list[Change]) -> list[Change]:
    owned = (n.uuid for n in verdicts.cloud.nodes.values() if n.owner)
    return _concerning(verdicts.cloud, changes, owned)


def _of_vm_hosts(verdicts: Verdicts, changes: list[Change]) -> list[Change]:
    hosts = (provider.uuid for provider in verdicts.cloud.vm_hosts)
    return _concerning(verdicts.cloud, changes, hosts)


def _closing_private_machines(
    verdicts: Verdicts, changes: list[Change]
) -> list[Change]:
    """Any way onto a private machine may be an exempt project's."""
    private = (each.node.uuid for each in verdicts.ownership.private.values())
    return [c for c in _concerning(verdicts.cloud, changes, private) if c.old]


def _closing_open_hosts(
    verdicts: Verdicts, changes: list[Change]
) -> list[Change]:
    """An open host admits an exempt project, until a first key closes it."""
    cloud = verdicts.cloud
    hosts = {
        host
        for host in verdicts.ownership.private_hosts
        if any(host_is_open(reach, host) for reach in verdicts.reaches)
    }
    listing = {a.uuid for h in hosts for a in cloud.aggregates_with.get(h, ())}
    return [
        change
        for change in changes
        if (change.kind is Kind.HOST and change.item in hosts)
        or (change.is_tenant_key and change.target in listing)
    ]


def _closing_pinned_machines(
    verdicts: Verdicts, changes: list[Change]
) -> list[Change]:
    """A machine that is left out of the pool may be meant for everyone."""
    cloud = verdicts.cloud
    pinned = (cloud.machine(cloud.providers[u]) for u in verdicts.left_out)
    return [c for c in _concerning(cloud, changes, pinned) if c.old]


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

    A project that may be reaching every node gets its first key all the same.
    """
    cloud, settings = verdicts.cloud, verdicts.settings
    pools = related.pools(cloud, changes)
    confined = cloud.named_by(cloud.aggregates.values(), loosely=True)
    # To the host filter, a key also opens the hosts that the pool lists.
    opens_hosts = settings.host_filter and cloud.pool and cloud.pool.hosts
    anyone_gains = opens_hosts or not settings.unconfined_reach_all
    return [
        change
        for change in changes
        if change.is_tenant_key
        and change.new
        and change.target in pools
        and (anyone_gains or change.new in confined)
    ]


def _setting_free(verdicts: Verdicts, changes: list[Change]) -> list[Change]:
    """Return the removals of keys that may be all that confines a project."""
    cloud = verdicts.cloud
    homes = {aggregate.uuid for aggregate in cloud.having_role(Role.PROJECT)}
    return [
        change
        for change in changes
        if change.is_tenant_key
        and change.target in homes
        and change.old in cloud.projects
        and change.old not in cloud.pooled
    ]


#: By setting: what finds the changes that its value could alter.
_COULD_ALTER: dict[str, list[_Finder]] = {
    'lessee': [_of_leased_nodes],
    'shared-owner': [_of_owned_nodes],
    'exempt-project': [_closing_private_machines, _closing_open_hosts],
    'confine': [_giving_the_pool, _setting_free],
    # The pool may still have a host that was meant to leave it.
    'dedicated-aggregate': [_of_vm_hosts, _giving_the_pool],
    'shared-aggregate': [_closing_pinned_machines],
    # At its default, each of these only makes heal do less.
    'shared-pool': [],
    'unowned-nodes': [],
}
for _name in flags.POLICY.keys() - _COULD_ALTER.keys():
    raise NotImplementedError(f'what could a lost --{_name} alter?')
