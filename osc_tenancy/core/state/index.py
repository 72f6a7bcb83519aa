"""A snapshot, indexed and joined."""

import collections
from collections.abc import Iterable
import functools
import unicodedata

from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.snapshot import Aggregate, Provider, Snapshot

_SHORT_ID = 8


def _as_mysql_compares(text: str) -> str:
    """Drop what the usual collations ignore: case, accents, end spaces."""
    if not text.isascii():
        letters = unicodedata.normalize('NFKD', text)
        text = ''.join(c for c in letters if not unicodedata.combining(c))
    return text.lower().rstrip(' ')


def _as_people_write(text: str) -> str:
    return _as_mysql_compares(text).strip().strip('\'"').replace('-', '')


def label(name: str | None, uuid: str) -> str:
    return f'{name} ({uuid[:_SHORT_ID]})' if name and name != uuid else uuid


class CloudIndex:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.projects = {p.id: p for p in snapshot.projects}
        self.everyone = frozenset(self.projects)
        self.nodes = {n.uuid: n for n in snapshot.nodes}
        self.providers = {p.uuid: p for p in snapshot.providers}
        self.aggregates = {
            a.uuid: a for a in sorted(snapshot.aggregates, key=lambda a: a.id)
        }
        self.by_name = {a.name: a for a in self.aggregates.values()}
        self.markers = {
            a.name: aggregates.marker(a, self.projects)
            for a in snapshot.aggregates
        }
        self.node_of = {
            p.uuid: node
            for p in snapshot.providers
            if (node := self.nodes.get(p.uuid) or self.nodes.get(p.name))
        }
        self._keys_by_tenant = {
            a.name: self._index_keys(a) for a in snapshot.aggregates
        }
        loose = {
            n: frozenset(keys) for n, keys in self._keys_by_tenant.items()
        }
        exact = {
            name: tenants.intersection(
                aggregates.tenant_keys(self.by_name[name]).values()
            )
            for name, tenants in loose.items()
        }
        self._tenants = {True: loose, False: exact}

    def _index_keys(self, aggregate: Aggregate) -> dict[str, list[str]]:
        keys = collections.defaultdict(list)
        for key, value in aggregates.tenant_keys(aggregate).items():
            for project in self.matches(value, loosely=True):
                keys[project].append(key)
        return dict(keys)

    @functools.cached_property
    def providers_of(self) -> dict[str, list[Provider]]:
        """By node UUID."""
        providers = collections.defaultdict(list)
        for uuid, node in self.node_of.items():
            providers[node.uuid].append(self.providers[uuid])
        return dict(providers)

    @functools.cached_property
    def members(self) -> dict[str, list[Provider]]:
        """By aggregate name."""
        members: dict[str, list[Provider]] = {
            name: [] for name in self.by_name
        }
        for provider in self.snapshot.providers:
            for aggregate in self.aggregates_of(provider):
                members[aggregate.name].append(provider)
        return members

    @functools.cached_property
    def providers_on(self) -> dict[str, list[Provider]]:
        """By nova-compute host."""
        providers = collections.defaultdict(list)
        for provider in self.snapshot.providers:
            if provider.host and provider.kind == 'compute':
                providers[provider.host].append(provider)
        return dict(providers)

    @functools.cached_property
    def aggregates_with(self) -> dict[str, list[Aggregate]]:
        """By nova-compute host."""
        found = collections.defaultdict(list)
        for aggregate in self.aggregates.values():
            for host in aggregate.hosts:
                found[host].append(aggregate)
        return dict(found)

    def aggregates_of(self, provider: Provider) -> list[Aggregate]:
        return [
            self.aggregates[uuid]
            for uuid in sorted(provider.aggregates)
            if uuid in self.aggregates
        ]

    def nodes_of(self, providers: Iterable[Provider]) -> frozenset[str]:
        return frozenset(
            self.node_of[p.uuid].uuid
            for p in providers
            if p.uuid in self.node_of
        )

    def role(self, aggregate: Aggregate) -> Role:
        return aggregates.role(self.markers[aggregate.name])

    def matches(self, value: str, loosely: bool = False) -> frozenset[str]:
        """Return the projects that the pre-filter finds in a key's value.

        On MySQL it may match loosely; on other databases it does not.
        """
        if loosely:
            return self._by_mysql_id.get(
                _as_mysql_compares(value), frozenset()
            )
        return frozenset([value] if value in self.projects else [])

    def tenants(
        self, aggregate: Aggregate, loosely: bool = False
    ) -> frozenset[str]:
        return self._tenants[loosely][aggregate.name]

    def keys_naming(self, aggregate: Aggregate, project: str) -> list[str]:
        return self._keys_by_tenant[aggregate.name].get(project, [])

    def likely_projects(self, text: str) -> list[str]:
        """Return the projects that the author of a bad value had in mind."""
        if whole := self._likely_project(text):
            return [whole]
        return sorted(
            set(filter(None, map(self._likely_project, text.split(','))))
        )

    def _likely_project(self, text: str) -> str | None:
        if text.strip() in self.projects:
            return text.strip()
        found = self._by_spelling.get(_as_people_write(text), [])
        return found[0] if len(found) == 1 else None

    @functools.cached_property
    def _by_mysql_id(self) -> dict[str, frozenset[str]]:
        found: dict[str, frozenset[str]] = collections.defaultdict(frozenset)
        for project in self.projects:
            found[_as_mysql_compares(project)] |= {project}
        return dict(found)

    @functools.cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found = collections.defaultdict(list)
        for project in self.snapshot.projects:
            for text in set(map(_as_people_write, (project.id, project.name))):
                if text:
                    found[text].append(project.id)
        return dict(found)

    def project_label(self, project_id: str) -> str:
        project = self.projects.get(project_id)
        return label(project.name, project.id) if project else repr(project_id)

    def node_label(self, uuid: str) -> str:
        node = self.nodes.get(uuid)
        return label(node.name if node else None, uuid)

    def provider_label(self, uuid: str) -> str:
        if node := self.node_of.get(uuid):
            return self.node_label(node.uuid)
        provider = self.providers.get(uuid)
        return label(provider.name if provider else None, uuid)

    def aggregate_label(self, name: str) -> str:
        """Name an aggregate; ours are named after IDs, which read badly."""
        project = name.removeprefix(aggregates.NAME_PREFIX)
        if project != name and project in self.projects:
            return f"{self.projects[project].name}'s aggregate"
        if name == aggregates.POOL_NAME:
            return 'the shared pool'
        return f'aggregate {name}'

    def trait_label(self, trait: str, project_id: str | None) -> str:
        """Name an owner or lessee trait, whose ID would fill a row."""
        if project_id not in self.projects:
            return trait
        kind = trait.split('_')[1].lower()
        return f'the {kind} trait of {self.project_label(project_id)}'
