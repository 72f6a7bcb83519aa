"""The best script that an operator would write: ``script.py audit|heal``.

It uses openstacksdk in one thread, reads in bulk, asks only for the fields
that it needs and writes only what differs. It knows only its own aggregates.
"""

import collections
import itertools
import sys
import typing

import openstack

POOL = 'tenancy-shared-pool'
PREFIXES = ('CUSTOM_OWNER_', 'CUSTOM_LESSEE_')
# Nova refuses a much larger request.
KEYS_PER_REQUEST = 500

type Sets = dict[str, set[str]]


class Script:
    def __init__(self) -> None:
        self.cloud: typing.Any = openstack.connect('sandbox')
        system: typing.Any = openstack.connect('sandbox-system')
        self.ironic = system.baremetal
        self.read()
        self.decide()

    def read(self) -> None:
        fields = ['uuid', 'name', 'owner', 'lessee', 'traits']
        self.nodes = {
            node.id: node for node in self.ironic.nodes(fields=fields)
        }
        fields = ['uuid', 'instance_info', 'driver_internal_info']
        self.deployed = {
            node.id: node
            for node in self.ironic.nodes(associated=True, fields=fields)
        }
        # Without a limit, Keystone silently stops at 1,000.
        self.projects = [
            project.id for project in self.cloud.identity.projects(limit=1000)
        ]
        self.aggregates = {
            aggregate.name: aggregate
            for aggregate in self.cloud.compute.aggregates()
            if 'osc_tenancy' in aggregate.metadata
        }
        self.providers = self.find_providers()
        self.member_of: Sets = collections.defaultdict(set)
        for name, aggregate in self.aggregates.items():
            for provider in self.find_providers(member_of=aggregate.uuid):
                self.member_of[provider].add(name)
        self.known_traits = {
            trait.name
            for trait in self.cloud.placement.traits(name='startswith:CUSTOM_')
            if trait.name.startswith(PREFIXES)
        }
        self.provider_traits: Sets = collections.defaultdict(set)
        for trait in self.known_traits:
            for provider in self.find_providers(required=trait):
                self.provider_traits[provider].add(trait)

    def find_providers(self, **query: str) -> list[str]:
        found = self.cloud.placement.resource_providers(**query)
        return [provider.id for provider in found]

    def entitled(self, uuid: str) -> dict[str, str]:
        """Return a provider's projects, by the prefix of their trait."""
        if not (node := self.nodes.get(uuid)):
            return {}
        lessee = node.lessee
        deployed = self.deployed.get(uuid)
        if deployed and deployed.driver_internal_info.get('automatic_lessee'):
            lessee = None
        pairs = zip(PREFIXES, (node.owner, lessee), strict=True)
        return {prefix: project for prefix, project in pairs if project}

    def decide(self) -> None:
        keys = {f'filter_tenant_id_{each}': each for each in self.projects}
        metadata = {POOL: {'osc_tenancy': 'pool', **keys}}
        self.moves: Sets = {}
        self.node_fixes: Sets = {}
        self.provider_fixes: Sets = {}
        self.intruders = []
        for uuid in self.providers:
            entitled = self.entitled(uuid)
            for project in entitled.values():
                metadata[f'tenancy-{project}'] = {
                    'filter_tenant_id': project,
                    'osc_tenancy': f'project:{project}',
                }
            names = {f'tenancy-{each}' for each in entitled.values()} or {POOL}
            if names != self.member_of[uuid]:
                self.moves[uuid] = names
            traits = {key + each.upper() for key, each in entitled.items()}
            if traits != self.provider_traits[uuid]:
                self.provider_fixes[uuid] = traits
            if uuid in self.nodes and traits != self.node_traits(uuid):
                self.node_fixes[uuid] = traits
            if entitled and uuid in self.deployed:
                occupant = self.deployed[uuid].instance_info.get('project_id')
                if occupant not in entitled.values():
                    self.intruders.append(uuid)
        self.new_metadata = {
            name: wanted
            for name, wanted in metadata.items()
            if name not in self.aggregates
            or self.aggregates[name].metadata != wanted
        }

    def node_traits(self, uuid: str) -> set[str]:
        traits = self.nodes[uuid].traits
        return {trait for trait in traits if trait.startswith(PREFIXES)}

    def audit(self) -> int:
        findings = [
            f'{subject}: {problem}'
            for problem, subjects in (
                ('wrong metadata', self.new_metadata),
                ('wrong aggregates', self.moves),
                ('wrong traits in Ironic', self.node_fixes),
                ('wrong traits in Placement', self.provider_fixes),
                ('foreign instance', self.intruders),
            )
            for subject in subjects
        ]
        print(*findings, sep='\n')
        return 3 if findings else 0

    def heal(self) -> int:
        self.heal_aggregates()
        self.heal_traits()
        return 3 if self.intruders else 0

    def heal_aggregates(self) -> None:
        nova = self.cloud.compute
        for name in self.new_metadata.keys() - self.aggregates.keys():
            self.aggregates[name] = nova.create_aggregate(name=name)
        uuids = {name: each.uuid for name, each in self.aggregates.items()}
        for provider, names in self.moves.items():
            self.replace(
                provider,
                'aggregates',
                {uuids[name] for name in self.member_of[provider]},
                {uuids[name] for name in names},
            )
        # The pool comes first, so no project loses its shared capacity.
        for name, wanted in self.new_metadata.items():
            aggregate = self.aggregates[name]
            stale = dict.fromkeys(aggregate.metadata or ())
            entries = (stale | wanted).items()
            for chunk in itertools.batched(entries, KEYS_PER_REQUEST):
                nova.set_aggregate_metadata(aggregate, dict(chunk))

    def heal_traits(self) -> None:
        for node, traits in self.node_fixes.items():
            for trait in traits - self.node_traits(node):
                self.ironic.add_node_trait(node, trait)
            for trait in self.node_traits(node) - traits:
                self.ironic.remove_node_trait(node, trait)
        for provider, traits in self.provider_fixes.items():
            for trait in traits - self.known_traits:
                self.cloud.placement.create_trait(trait)
                self.known_traits.add(trait)
            self.replace(
                provider, 'traits', self.provider_traits[provider], traits
            )

    def replace(
        self, provider: str, kind: str, old: set[str], new: set[str]
    ) -> None:
        """Swap our entries in one of a provider's lists, and keep the rest."""
        path = f'/resource_providers/{provider}/{kind}'
        options = {'microversion': '1.39', 'raise_exc': True}
        body = self.cloud.placement.get(path, **options).json()
        body[kind] = sorted(set(body[kind]) - old | new)
        self.cloud.placement.put(path, json=body, **options)


if __name__ == '__main__':
    sys.exit(
        {'audit': Script.audit, 'heal': Script.heal}[sys.argv[1]](Script())
    )
