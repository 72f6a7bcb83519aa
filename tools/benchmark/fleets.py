"""Made-up fleets, the same on every run, and what each is like once healed."""

import collections
import dataclasses
import random
import typing
import uuid

POOL = 'tenancy-shared-pool'


@dataclasses.dataclass(frozen=True)
class Node:
    uuid: str
    name: str
    owner: str | None
    lessee: str | None = None
    #: An instance of the lessee's.
    instance: str | None = None


@dataclasses.dataclass(frozen=True)
class Tenancy:
    """What heal writes, by aggregate name and by node."""

    metadata: dict[str, dict[str, str]]
    members: dict[str, set[str]]
    traits: dict[str, set[str]]


@dataclasses.dataclass(frozen=True)
class Fleet:
    projects: list[str]
    nodes: list[Node]
    vm_hosts: list[str]

    @typing.override
    def __str__(self) -> str:
        return f'{len(self.nodes):,} nodes, {len(self.projects):,} projects'

    def with_new_owners(self, count: int) -> typing.Self:
        """Hand some of the first project's nodes to the second."""
        giver, taker = self.projects[:2]
        given = [node for node in self.nodes if node.owner == giver][:count]
        nodes = [
            dataclasses.replace(node, owner=taker) if node in given else node
            for node in self.nodes
        ]
        return dataclasses.replace(self, nodes=nodes)

    def healed(self, admin_project: str) -> Tenancy:
        keys = {
            f'filter_tenant_id_{project}': project
            for project in [admin_project, *self.projects]
        }
        metadata = {POOL: {'osc_tenancy': 'pool', **keys}}
        members = collections.defaultdict(set, {POOL: set(self.vm_hosts)})
        traits = collections.defaultdict(set)
        for node in self.nodes:
            if not (node.owner or node.lessee):
                members[POOL].add(node.uuid)
            for role, project in (
                ('OWNER', node.owner),
                ('LESSEE', node.lessee),
            ):
                if project:
                    name = f'tenancy-{project}'
                    metadata[name] = {
                        'filter_tenant_id': project,
                        'osc_tenancy': f'project:{project}',
                    }
                    members[name].add(node.uuid)
                    traits[node.uuid].add(f'CUSTOM_{role}_{project.upper()}')
        return Tenancy(metadata, dict(members), dict(traits))


def generate(
    nodes: int,
    projects: int,
    *,
    vm_hosts: int = 4,
    even: bool = False,
    leased: bool = False,
) -> Fleet:
    """Make a fleet with a few big owners and one node in ten unowned.

    :param even: Share all nodes out evenly instead.
    :param leased: Lease every node to a project that has an instance on it.
    """
    rng = random.Random(1)

    def new_uuid() -> str:
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))

    ids = [new_uuid().replace('-', '') for _ in range(projects)]
    owners: list[str | None]
    if even:
        owners = [ids[index % projects] for index in range(nodes)]
    else:
        weights = [1 / rank for rank in range(1, projects + 1)]
        drawn = enumerate(rng.choices(ids, weights, k=nodes), 1)
        owners = [owner if number % 10 else None for number, owner in drawn]
    return Fleet(
        projects=ids,
        nodes=[
            Node(
                uuid=new_uuid(),
                name=f'node-{index}',
                owner=owner,
                lessee=rng.choice(ids) if leased else None,
                instance=new_uuid() if leased else None,
            )
            for index, owner in enumerate(owners)
        ],
        vm_hosts=[new_uuid() for _ in range(vm_hosts)],
    )
