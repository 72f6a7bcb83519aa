"""Small random clouds with everything that operators have been seen to do."""

import uuid

from msgspec.structs import replace

from osc_tenancy.core.state import aggregates, traits
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Project,
    Provider,
    Snapshot,
)

MODES = (
    ('prefilter',),
    ('prefilter-required',),
    ('host-filter',),
    ('owner-filter',),
    ('prefilter', 'host-filter'),
    ('prefilter-required', 'host-filter'),
    ('prefilter', 'owner-filter'),
    ('host-filter', 'owner-filter'),
)
PROJECTS = tuple(
    Project(f'{letter}1' * 16, name)
    for letter, name in zip(
        'abcd', ('acme', 'bolt', 'cray', 'dune'), strict=True
    )
)
GONE = 'e1' * 16
IRONIC_HOSTS = 'ironic-1', 'ironic-2'
UNKNOWN_AGGREGATE = '99999999-9999-4999-8999-999999999999'
# Only Placement has it. It links a sharing provider to the hosts it serves.
DISK_AGGREGATE = '88888888-8888-4888-8888-888888888888'


def numbered_uuid(kind, number):
    return str(
        uuid.UUID(int=(kind << 120) + (number << 96) + number, version=4)
    )


VM_HOST = Provider(numbered_uuid(3, 0), 'vm-1', host='vm-1')


def cloud(rng, projects=PROJECTS, most_nodes=5):
    return _Dice(rng, projects).cloud(most_nodes)


def with_shared_disk(rng, snapshot):
    """Have the VM host get its only disk from one or two sharing providers."""
    if all(each.uuid != VM_HOST.uuid for each in snapshot.providers):
        return snapshot
    found = [aggregate.uuid for aggregate in snapshot.aggregates]
    disks = [
        Provider(
            numbered_uuid(5, number),
            f'nfs-{number}',
            'auxiliary',
            frozenset(
                [DISK_AGGREGATE, *(a for a in found if _chance(rng, 70))]
            ),
            frozenset(['MISC_SHARES_VIA_AGGREGATE']),
        )
        for number in range(rng.choice((1, 1, 2)))
    ]
    providers = [
        replace(
            each,
            aggregates=each.aggregates | {DISK_AGGREGATE},
            disk_from=frozenset(disk.uuid for disk in disks),
        )
        if each.uuid == VM_HOST.uuid
        else each
        for each in snapshot.providers
    ]
    return replace(snapshot, providers=(*providers, *disks))


def settings(rng, snapshot, modes=None):
    """Pick settings; with no modes given, sometimes unstated ones."""
    ids = [project.id for project in snapshot.projects]
    modes = modes or rng.choice((*MODES, None))
    filtering = 'owner-filter' in (modes or ())
    rules = Rules(
        lessee=rng.choice(('both', 'both', 'exclusive', 'ignore')),
        shared_owners=frozenset(ids[-1:] if _chance(rng, 15) else ()),
        exempt_projects=frozenset(
            ids[:1] if filtering and _chance(rng, 20) else ()
        ),
        unowned_open=not (filtering and _chance(rng, 20)),
    )
    return Settings(
        scheduler=modes and Scheduler.from_modes(modes, rules),
        rules=rules,
        shared_pool=_chance(rng, 15),
        append_only=_chance(rng, 10),
        adopt=frozenset(
            a.uuid for a in snapshot.aggregates if _chance(rng, 10)
        ),
    )


def _chance(rng, percent):
    return rng.randrange(100) >= 100 - percent


class _Dice:
    def __init__(self, rng, projects):
        self.rng, self.projects = rng, projects

    def chance(self, percent):
        return _chance(self.rng, percent)

    def some(self, items, percent):
        return frozenset(item for item in items if self.chance(percent))

    def cloud(self, most_nodes):
        found = {}
        for number in range(1, self.rng.randint(0, 4) + 1):
            aggregate = self.aggregate(number)
            found.setdefault(aggregate.name, aggregate)
        memberships = [*(a.uuid for a in found.values()), UNKNOWN_AGGREGATE]
        # Often a whole host has one owner, as the host filter needs.
        landlords = {
            h: self.holder() for h in sorted(self.some(IRONIC_HOSTS, 50))
        }
        nodes, providers = [], []
        for number in range(self.rng.randint(0, most_nodes)):
            host = self.rng.choice(IRONIC_HOSTS)
            node = Node(
                numbered_uuid(1, number),
                f'node-{number}',
                owner=landlords[host] if host in landlords else self.holder(),
                lessee=self.holder() if self.chance(20) else None,
                automatic_lessee=self.chance(10),
                traits=self.traits(),
            )
            nodes.append(node)
            if not self.chance(5):
                providers.append(
                    Provider(
                        node.uuid,
                        node.uuid,
                        'compute',
                        self.some(memberships, 35),
                        self.traits(),
                        host,
                    )
                )
        if not self.chance(20):
            providers.append(
                Provider(
                    VM_HOST.uuid,
                    VM_HOST.name,
                    aggregates=self.some(memberships, 30),
                    host=VM_HOST.host,
                )
            )
        if self.chance(10):
            orphan = numbered_uuid(4, 0)
            providers.append(
                Provider(orphan, orphan, 'orphan', self.some(memberships, 50))
            )
        return Snapshot(
            'test',
            '2027-01-01T00:00:00+00:00',
            None,
            self.projects,
            tuple(nodes),
            tuple(providers),
            tuple(found.values()),
            self.rng.choice(((2, 104), (2, 96), (2, 93))),
        )

    def project(self):
        return self.rng.choice(self.projects)

    def holder(self):
        if self.chance(25):
            return None
        return (
            self.bad_value() or None if self.chance(10) else self.project().id
        )

    def value(self):
        return self.bad_value() if self.chance(30) else self.project().id

    def bad_value(self):
        project = self.project()
        return self.rng.choice(
            (
                GONE,
                '',
                project.name,
                project.id.upper(),
                f'{project.id} ',
                f' {project.id}',
                str(uuid.UUID(project.id)),
                f'{project.id},{self.project().id}',
                f'{project.id}, {self.project().id}',
            )
        )

    def traits(self):
        candidates = (
            'CUSTOM_GPU',
            'CUSTOM_OWNER_FINANCE',
            traits.trait_for(traits.OWNER_PREFIX, self.project().id),
            traits.trait_for(
                traits.LESSEE_PREFIX,
                self.rng.choice((GONE, self.project().id)),
            ),
        )
        return self.some(candidates, 25)

    def aggregate(self, number):
        kind = self.rng.choice(
            ('theirs', 'theirs', 'project', 'project', 'pool', 'adopted')
        )
        name, metadata = f'rack-{number}', {}
        extra_keys = self.rng.randint(0, 2)
        if kind == 'project':
            project = GONE if self.chance(10) else self.project().id
            name = f'tenancy-{project}'
            metadata = {
                aggregates.MARKER_KEY: f'project:{project}',
                aggregates.TENANT_KEY: project,
            }
            extra_keys = extra_keys if self.chance(25) else 0
        elif kind == 'pool':
            name = aggregates.POOL_NAME
            metadata = {
                aggregates.key_for(p.id): p.id
                for p in self.projects
                if self.chance(70)
            }
            metadata[aggregates.MARKER_KEY] = 'pool'
            extra_keys = extra_keys if self.chance(25) else 0
        elif kind == 'adopted':
            metadata = {aggregates.MARKER_KEY: 'adopted'}
        if kind in ('project', 'pool') and self.chance(25):
            if self.chance(50):
                metadata = {}  # As a stopped heal leaves it.
            else:
                name = f'renamed-{number}'
        for _ in range(extra_keys):
            suffix = self.rng.choice(('', '', '1', '_x', ':a', 's'))
            metadata[aggregates.TENANT_KEY + suffix] = self.value()
        hosts = self.some((*IRONIC_HOSTS, 'vm-1'), 5 if kind == 'pool' else 20)
        if self.chance(20):
            others = [
                ('ssd', ''),
                ('trait:CUSTOM_GPU', 'required'),
                ('blazar:owner', ''),
            ]
            if not hosts:  # Nova keeps a host to one zone.
                others.append(('availability_zone', f'zone-{number}'))
            metadata.update([self.rng.choice(others)])
        return Aggregate(
            number, numbered_uuid(2, number), name, hosts, metadata
        )
