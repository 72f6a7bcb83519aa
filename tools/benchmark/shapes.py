"""Awkward clouds as snapshots, to show that no cost grows faster than they do.

Each shape comes with a healed cloud of as many nodes and projects, which its
time is compared with.
"""

from collections import abc
import typing
import uuid

from msgspec.structs import replace

from osc_tenancy.core.state import aggregates, traits
from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Project,
    Provider,
    Snapshot,
)


class Shape(typing.NamedTuple):
    healed: Snapshot
    awkward: Snapshot
    flags: abc.Sequence[str] = ()
    scheduler: str = 'prefilter'
    clean: bool = False


def released(size: int) -> Shape:
    """Healed one-node owners, all released"""
    healed = _healed(size, size)
    nodes = tuple(replace(node, owner=None) for node in healed.nodes)
    return Shape(healed, replace(healed, nodes=nodes))


def released_unlimited(size: int) -> Shape:
    """The same, with --max-revoke 100"""
    return released(size)._replace(flags=['--max-revoke', '100'])


def dedicated_hosts(size: int) -> Shape:
    """Twice as many projects, and VM hosts ignored out of the pool"""
    healed = _healed(size, size // 50, projects=2 * size, vm_hosts=size // 10)
    hosts = healed.providers[size:]
    awkward = replace(
        healed,
        providers=(
            *healed.providers[:size],
            *(replace(host, aggregates=frozenset()) for host in hosts),
        ),
    )
    flags = [f'--ignore-node={host.name}' for host in hosts]
    return Shape(healed, awkward, flags, clean=True)


def hand_made(size: int) -> Shape:
    """One hand-made aggregate with every project and its node"""
    healed = _healed(size, size)
    keys = {aggregates.key_for(p.id): p.id for p in healed.projects}
    rack = Aggregate(1, _uuid(2, 0), 'rack', metadata=keys)
    providers = tuple(
        replace(provider, aggregates=frozenset([rack.uuid]))
        for provider in healed.providers
    )
    return Shape(
        healed, replace(healed, providers=providers, aggregates=(rack,))
    )


def stale_adopted(size: int) -> Shape:
    """An adopted aggregate for each owner, with a stale key each"""
    healed = _healed(size, size)
    pool, *homes = healed.aggregates
    stale = {aggregates.MARKER_KEY: 'adopted', 'filter_tenant_id2': 'gone'}
    adopted = (replace(a, metadata=a.metadata | stale) for a in homes)
    return Shape(healed, replace(healed, aggregates=(pool, *adopted)))


def never_healed(size: int) -> Shape:
    """One-node owners, never healed"""
    healed = _healed(size, size)
    return Shape(
        healed,
        replace(
            healed,
            aggregates=(),
            nodes=tuple(replace(n, traits=frozenset()) for n in healed.nodes),
            providers=tuple(
                Provider(p.uuid, p.name) for p in healed.providers
            ),
        ),
    )


def all_in_pool(size: int) -> Shape:
    """Every private node in a pool of as many projects"""
    healed = _healed(size, size)
    pool, *_ = healed.aggregates
    providers = tuple(
        replace(provider, aggregates=provider.aggregates | {pool.uuid})
        for provider in healed.providers
    )
    return Shape(healed, replace(healed, providers=providers))


def one_stray(size: int) -> Shape:
    """One project's stray key on every owner's aggregate"""
    healed = _healed(size, size, projects=size + 1)
    pool, *homes = healed.aggregates
    stray = {'filter_tenant_id2': healed.projects[size].id}
    keyed = (replace(a, metadata=a.metadata | stray) for a in homes)
    return Shape(healed, replace(healed, aggregates=(pool, *keyed)))


def projects_lost(size: int) -> Shape:
    """Keystone has lost all projects but one"""
    healed = _healed(size, size)
    return Shape(healed, replace(healed, projects=healed.projects[:1]))


def many_hosts(size: int) -> Shape:
    """A nova-compute for each ten nodes, all handed to the next owner"""
    healed = _healed(size, size // 10)
    _pool, *homes = healed.aggregates
    hosts = {home.uuid: f'host-{n}' for n, home in enumerate(homes)}
    healed = replace(
        healed,
        nova_version=(2, 104),
        aggregates=tuple(
            replace(a, hosts=frozenset([hosts[a.uuid]])) for a in homes
        ),
        providers=tuple(
            replace(
                p, host=hosts.get(min(p.aggregates)), aggregates=frozenset()
            )
            for p in healed.providers
        ),
    )
    ids = [project.id for project in healed.projects]
    # Half of the owners are left with nothing, so their aggregates retire.
    heirs = {
        each: ids[(n + 2) // 2 * 2 % len(ids)] for n, each in enumerate(ids)
    }
    nodes = tuple(replace(n, owner=heirs[n.owner or '']) for n in healed.nodes)
    awkward = replace(healed, nodes=nodes)
    return Shape(healed, awkward, ['--max-revoke', '100'], 'host-filter')


def exempt(size: int) -> Shape:
    """A project that has just been made exempt"""
    healed = _healed(size, size)
    return Shape(healed, healed, ['--exempt-project', 'team-0'])


def held_back(size: int) -> Shape:
    """Never healed, and the pool is ignored, so the gate holds every key"""
    flags = ['--traits', 'off', '--ignore-aggregate', aggregates.POOL_NAME]
    return never_healed(size)._replace(flags=flags)


def narrowed(size: int) -> Shape:
    """Never healed, and narrowed to one project"""
    return never_healed(size)._replace(flags=['--project', 'team-7'])


ALL = (
    released,
    released_unlimited,
    dedicated_hosts,
    hand_made,
    stale_adopted,
    never_healed,
    all_in_pool,
    one_stray,
    projects_lost,
    many_hosts,
    exempt,
    held_back,
    narrowed,
)


def all_leased(size: int) -> Snapshot:
    """Return a healed cloud of one-node owners, each leasing to another."""
    healed = _healed(size, size)
    _pool, *homes = healed.aggregates
    nodes, providers = [], list(healed.providers)
    for number, node in enumerate(healed.nodes):
        other = (number + size // 2) % size
        lessee = healed.projects[other].id
        names = node.traits | {traits.trait_for(traits.LESSEE_PREFIX, lessee)}
        nodes.append(replace(node, lessee=lessee, traits=names))
        member_of = providers[number].aggregates | {homes[other].uuid}
        providers[number] = replace(
            providers[number], aggregates=member_of, traits=names
        )
    return replace(healed, nodes=tuple(nodes), providers=tuple(providers))


def _uuid(kind: int, number: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f'{kind}.{number}'))


def _healed(
    nodes: int, owners: int, projects: int = 0, vm_hosts: int = 4
) -> Snapshot:
    ids = [_uuid(0, n).replace('-', '') for n in range(max(projects, owners))]
    pool = Aggregate(
        1,
        _uuid(2, 0),
        aggregates.POOL_NAME,
        metadata={aggregates.MARKER_KEY: aggregates.POOL_MARKER}
        | {aggregates.key_for(each): each for each in ids},
    )
    homes = [
        Aggregate(
            number + 1,
            _uuid(2, number),
            aggregates.NAME_PREFIX + owner,
            metadata={
                aggregates.MARKER_KEY: aggregates.PROJECT_MARKER_PREFIX
                + owner,
                aggregates.TENANT_KEY: owner,
            },
        )
        for number, owner in enumerate(ids[:owners], 1)
    ]
    machines = [
        Node(
            _uuid(1, n),
            f'node-{n}',
            ids[n % owners],
            traits=frozenset(
                [traits.trait_for(traits.OWNER_PREFIX, ids[n % owners])]
            ),
        )
        for n in range(nodes)
    ]
    providers = [
        Provider(
            node.uuid,
            node.uuid,
            aggregates=frozenset([homes[n % owners].uuid]),
            traits=node.traits,
        )
        for n, node in enumerate(machines)
    ]
    providers += (
        Provider(_uuid(3, n), f'vm-{n}', aggregates=frozenset([pool.uuid]))
        for n in range(vm_hosts)
    )
    return Snapshot(
        'benchmark',
        '2027-01-01',
        None,
        tuple(Project(each, f'team-{n}') for n, each in enumerate(ids)),
        tuple(machines),
        tuple(providers),
        (pool, *homes),
    )
