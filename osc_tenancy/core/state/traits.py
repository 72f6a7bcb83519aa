"""The owner and lessee traits, and which of them a node should have."""

import functools
import re

from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Node, Provider

OWNER_PREFIX = 'CUSTOM_OWNER_'
LESSEE_PREFIX = 'CUSTOM_LESSEE_'
PREFIXES = OWNER_PREFIX, LESSEE_PREFIX
IRONIC_LIMIT = 50
# How provider.yaml says "each node of this nova-compute".
EVERY_COMPUTE_NODE = '$COMPUTE_NODE'

_NAMES_A_GENERATED_ID = re.compile(
    'CUSTOM_(OWNER|LESSEE)_[0-9A-F]{8}(_?[0-9A-F]{4}){3}_?[0-9A-F]{12}'
)
_NOT_IN_A_TRAIT = re.compile('[^A-Z0-9]')


def trait_for(prefix: str, project: str) -> str:
    return prefix + _NOT_IN_A_TRAIT.sub('_', project.upper())


class OwnerTraits:
    def __init__(self, cloud: CloudIndex, settings: Settings) -> None:
        self._settings = settings
        suffixes = {
            project: trait_for('', project) for project in cloud.projects
        }
        self._suffixes = suffixes
        #: The project that each of our traits names.
        self.project_of = {
            prefix + suffix: project
            for project, suffix in suffixes.items()
            for prefix in PREFIXES
        }
        self.ours_among = functools.cache(self._ours_among)
        self._wanted = functools.cache(self._wanted_for)

    def wanted_on(self, node: Node) -> frozenset[str]:
        rules = self._settings.rules
        return self._wanted(rules.owner_of(node), rules.lessee_of(node))

    def from_config(self, provider: Provider) -> dict[str, str]:
        """Return the file behind each trait that provider.yaml adds."""
        entries = self._settings.static_traits
        for identity in provider.uuid, provider.name, EVERY_COMPUTE_NODE:
            if entry := entries.get(identity):
                return dict.fromkeys(sorted(entry.traits), entry.file)
        return {}

    def _wanted_for(self, *holders: str | None) -> frozenset[str]:
        return frozenset(
            prefix + self._suffixes[project]
            for prefix, project in zip(PREFIXES, holders, strict=True)
            if project in self._suffixes
        )

    def _ours_among(self, traits: frozenset[str]) -> frozenset[str]:
        """Keep those that name a project: CUSTOM_OWNER_HR is not ours."""
        return frozenset(
            trait
            for trait in traits
            if trait in self.project_of
            or _NAMES_A_GENERATED_ID.fullmatch(trait)
        )
