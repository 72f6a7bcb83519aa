"""Findings about the policy: lost, not enforceable, or yet to be decided."""

from collections.abc import Iterator

from osc_tenancy import flags
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import labels, layers, lookup, witnesses
from osc_tenancy.core.state.aggregates import SETTINGS_NAME
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate, Provider

_SETTINGS = 'openstack tenancy settings'


def find(verdicts: Verdicts, journalled: flags.Values) -> Iterator[Finding]:
    """``journalled`` are the last values that a journal has of lost ones."""
    cloud = verdicts.cloud
    for name, still_there in witnesses.lost(cloud.snapshot).items():
        yield _lost(cloud, name, still_there, journalled.get(name, ()))
    yield from unenforced(verdicts)
    if verdicts.settings.prefilter and (pool := cloud.pool):
        for uuid, pinning in verdicts.ownership.pinned.items():
            provider = cloud.providers[uuid]
            if pool.uuid in provider.aggregates:
                yield _pinned_in_pool(cloud, provider, pinning)
            elif uuid in verdicts.left_out:
                yield _pinned_outside_pool(cloud, provider, pinning)


def unenforced(verdicts: Verdicts) -> Iterator[Finding]:
    """A scheduler that enforces nothing at all has a finding of its own."""
    settings = verdicts.settings
    schedulers = [each for each in settings.schedulers if each.modes]
    for name, is_set, is_enforced, needs in (
        (
            'confine',
            bool(settings.confine),
            all(each.prefilter for each in schedulers),
            'the pre-filter, to keep a project off shared machines',
        ),
        (
            'dedicated-aggregate',
            bool(settings.dedicated_aggregates),
            all(each.prefilter or each.host_filter for each in schedulers),
            'the pre-filter or the host filter, to keep others off a VM host',
        ),
        (
            'unowned-nodes',
            not settings.rules.unowned_open,
            all(each.owner_filter for each in schedulers),
            'the owner filter, to close unowned nodes',
        ),
    ):
        if is_set and not is_enforced:
            yield Finding(
                Code.SETTING_UNENFORCED,
                f'--{name} has no effect, since it needs {needs}.',
                f'Turn that on in nova.conf, or run: {_SETTINGS} unset '
                f'--{name}',
            )


def _lost(
    cloud: CloudIndex,
    name: str,
    still_there: tuple[str, ...],
    journalled: tuple[str, ...],
) -> Finding:
    problem = (
        f'The stored --{name} is lost: aggregate {SETTINGS_NAME} was deleted, '
        'unmarked or edited. Heal holds all that it could alter.'
    )
    if not (known := still_there or journalled):
        return Finding(
            Code.SETTING_LOST,
            problem,
            'Store it again with settings set. If it is not needed: '
            f'{_SETTINGS} unset --{name}',
        )
    source = 'The aggregate' if still_there else 'A journal on this machine'
    # A project or an aggregate that has been deleted cannot be stored again.
    names, kind = lookup.Lookup(cloud.snapshot), flags.ALL[name].takes.names
    alive = tuple(
        text
        for text in known
        if not kind
        or text in cloud.projects
        or text in cloud.aggregates
        or (kind == 'owner' and names.is_holder(text))
    )
    return Finding(
        Code.SETTING_LOST,
        f'{problem} {source} has {labels.setting(cloud, known)}.',
        'If that is no longer meant, settings unset ends this. To restore it: '
        f'{layers.command_to_store({name: alive})}',
    )


def _pinned_in_pool(
    cloud: CloudIndex, provider: Provider, pinning: list[Aggregate]
) -> Finding:
    named, first = _named(cloud, pinning), pinning[0]
    if node := cloud.node_of.get(provider.uuid):
        private = f'node transfer {node.uuid} --to {min(named)}'
    else:
        private = f'settings set --append --dedicated-aggregate {first.uuid}'
    return Finding(
        Code.PINNED_IN_POOL,
        f'{_pin(cloud, provider, pinning)}, but the shared pool lets every '
        'pooled project onto it.',
        f'If it is for everyone: {_sharing(pinning)} ; if it is private: '
        f'openstack tenancy {private}',
        nodes=cloud.nodes_of([provider]),
        provider=provider.uuid,
        projects=sorted(named),
        aggregate=first,
    )


def _pinned_outside_pool(
    cloud: CloudIndex, provider: Provider, pinning: list[Aggregate]
) -> Finding:
    return Finding(
        Code.PINNED_OUTSIDE_POOL,
        f'{_pin(cloud, provider, pinning)}, so heal leaves it out of the '
        'shared pool.',
        f'If it is for everyone: {_sharing(pinning)}',
        nodes=cloud.nodes_of([provider]),
        provider=provider.uuid,
        projects=sorted(_named(cloud, pinning)),
        aggregate=pinning[0],
    )


def _named(cloud: CloudIndex, pinning: list[Aggregate]) -> frozenset[str]:
    return frozenset().union(*map(cloud.meant_by, pinning))


def _pin(
    cloud: CloudIndex, provider: Provider, pinning: list[Aggregate]
) -> str:
    where = (labels.aggregate(cloud, each.name) for each in pinning)
    return (
        f'{labels.provider(cloud, provider.uuid)} is pinned to '
        f'{labels.projects(cloud, _named(cloud, pinning))} by '
        f'{labels.listed(where, len(pinning))}'
    )


def _sharing(pinning: list[Aggregate]) -> str:
    each = ' '.join(f'--shared-aggregate {a.uuid}' for a in pinning)
    return f'{_SETTINGS} set --append {each}'
