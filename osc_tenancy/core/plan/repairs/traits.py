"""Owner and lessee traits, in Ironic and then in Placement.

nova-compute overwrites Placement's traits with the node's, so Ironic makes
a trait last, and Placement makes it hold at once.
"""

from collections.abc import Iterator
import functools
import re

from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.repairs import conditions
from osc_tenancy.core.state.snapshot import Node, Provider

OWNER_PREFIX = 'CUSTOM_OWNER_'
LESSEE_PREFIX = 'CUSTOM_LESSEE_'
PREFIXES = OWNER_PREFIX, LESSEE_PREFIX
IRONIC_LIMIT = 50
EVERY_COMPUTE_NODE = '$COMPUTE_NODE'

_GENERATED_ID = re.compile('[0-9A-F]{8}(_?[0-9A-F]{4}){3}_?[0-9A-F]{12}')
_FULL = f"the node has Ironic's limit of {IRONIC_LIMIT} traits: remove one"


@functools.lru_cache(maxsize=1 << 16)
def trait_for(prefix: str, project: str) -> str:
    return prefix + re.sub('[^A-Z0-9]', '_', project.upper())


def in_use(node: Node, trait: str) -> str | None:
    """Say why a trait must stay on a node, if it must."""
    if node.instance and trait in node.instance.traits:
        return (
            f'instance {node.instance.uuid} requires the trait, and could not '
            'be rebuilt without it'
        )
    return None


class Traits:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._projects = {
            trait_for(prefix, project): project
            for project in survey.cloud.projects
            for prefix in PREFIXES
        }
        self._ours = functools.cache(self._ours_among)
        self._wanted = functools.cache(self._wanted_for)

    def draft(self) -> Iterator[Change]:
        cloud = self._survey.cloud
        for node in cloud.nodes.values():
            wanted = self._wanted_on(node)
            if (present := self._ours(node.traits)) != wanted:
                yield from self._in_ironic(node, present, wanted)
            for provider in cloud.providers_of.get(node.uuid, ()):
                if (present := self._ours(provider.traits)) != wanted:
                    yield from self._in_placement(
                        node, provider, present, wanted
                    )

    def from_config(self) -> Iterator[Finding]:
        """Find the wrong traits that nova-compute would only put back."""
        cloud = self._survey.cloud
        if not self._survey.settings.static_traits:
            return
        for uuid, node in cloud.node_of.items():
            provider = cloud.providers[uuid]
            wrong = self._ours(provider.traits) - self._wanted_on(node)
            for trait, file in self._static(provider).items():
                if trait in wrong:
                    yield Finding(
                        Code.TRAIT_FROM_CONFIG,
                        f'{file} gives {cloud.node_label(node.uuid)} the '
                        f'wrong trait {trait}.',
                        'Remove it from that file and restart nova-compute.',
                        nodes=frozenset([node.uuid]),
                        provider=uuid,
                        trait=trait,
                    )

    def _in_ironic(
        self, node: Node, present: frozenset[str], wanted: frozenset[str]
    ) -> Iterator[Change]:
        draft = functools.partial(
            self._change, Stage.NODE_TRAITS, Kind.NODE_TRAIT, node.uuid, node
        )
        room = conditions.room(node.uuid)
        free_now = free = IRONIC_LIMIT - len(node.traits)
        for trait in sorted(present - wanted):
            gives = [conditions.in_ironic(node.uuid, trait)]
            if not in_use(node, trait):
                gives.append(room)
                free += 1
            yield draft(trait, add=False, gives=tuple(gives))
        for position, trait in enumerate(sorted(wanted - present)):
            addition = draft(
                trait,
                add=True,
                needs=() if position < free_now else (room,),
                gives=(conditions.in_ironic(node.uuid, trait),),
            )
            yield addition if position < free else addition.hold(_FULL)

    def _in_placement(
        self,
        node: Node,
        provider: Provider,
        present: frozenset[str],
        wanted: frozenset[str],
    ) -> Iterator[Change]:
        draft = functools.partial(
            self._change,
            Stage.PROVIDER_TRAITS,
            Kind.PROVIDER_TRAIT,
            provider.uuid,
            node,
        )
        stale = present.difference(wanted, self._static(provider))
        for trait in (*sorted(stale), *sorted(wanted - present)):
            needs = (conditions.in_ironic(node.uuid, trait),)
            yield draft(trait, add=trait in wanted, needs=needs)

    def _change(
        self,
        stage: Stage,
        kind: Kind,
        target: str,
        node: Node,
        trait: str,
        add: bool,
        needs: tuple[str, ...] = (),
        gives: tuple[str, ...] = (),
    ) -> Change:
        return Change(
            stage,
            kind,
            target,
            trait,
            old=None if add else changes.PRESENT,
            new=changes.PRESENT if add else None,
            node=node.uuid,
            project=self._projects.get(trait),
            claimants=self._survey.claimants[node.uuid],
            finding=Code.TRAIT_MISSING if add else Code.TRAIT_STALE,
            needs=needs,
            gives=gives,
            held=None if add else in_use(node, trait),
        )

    def _wanted_on(self, node: Node) -> frozenset[str]:
        rules = self._survey.settings.rules
        return self._wanted(rules.owner_of(node), rules.lessee_of(node))

    def _wanted_for(self, *holders: str | None) -> frozenset[str]:
        return frozenset(
            trait_for(prefix, project)
            for prefix, project in zip(PREFIXES, holders, strict=True)
            if project in self._survey.cloud.projects
        )

    def _ours_among(self, traits: frozenset[str]) -> frozenset[str]:
        """Keep those that name a project: CUSTOM_OWNER_HR is not ours."""
        return frozenset(
            trait
            for trait in traits
            if trait in self._projects
            or (
                trait.startswith(PREFIXES)
                and _GENERATED_ID.fullmatch(trait.split('_', 2)[2])
            )
        )

    def _static(self, provider: Provider) -> dict[str, str]:
        """Return the file behind each trait that provider.yaml adds."""
        entries = self._survey.settings.static_traits
        for identity in provider.uuid, provider.name, EVERY_COMPUTE_NODE:
            if entry := entries.get(identity):
                return dict.fromkeys(sorted(entry.traits), entry.file)
        return {}
