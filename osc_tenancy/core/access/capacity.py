"""Why a project gets NoValidHost, even where tenancy lets it land."""

import collections
from collections.abc import Container
import enum
import re
from typing import NamedTuple, override

from osc_tenancy.core.access.verdicts import Verdict, Verdicts
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Node, Provider

_TRAIT_SPEC = re.compile(r'trait[\w-]*:(\w+)')
_RESOURCE_SPEC = re.compile(r'resources[\w-]*:(\w+)')


class State(enum.StrEnum):
    FREE = 'free'
    OCCUPIED = 'occupied'
    MAINTENANCE = 'maintenance'
    #: Being cleaned or enrolled, in error, or not yet on offer in Placement.
    UNAVAILABLE = 'unavailable'
    #: Whether a VM host has room depends on the flavor.
    VM_HOST = 'vm_host'


class Request(NamedTuple):
    """What a flavor asks Placement for."""

    resources: dict[str, int]
    required: frozenset[str]
    forbidden: frozenset[str]

    @classmethod
    def of(
        cls, vcpus: int, ram: int, disk: int, specs: dict[str, str]
    ) -> Request:
        resources = {'VCPU': vcpus, 'MEMORY_MB': ram, 'DISK_GB': disk}
        traits = collections.defaultdict(set)
        for key, value in specs.items():
            if (found := _RESOURCE_SPEC.fullmatch(key)) and value.isdecimal():
                resources[found[1]] = int(value)
            elif found := _TRAIT_SPEC.fullmatch(key):
                traits[value].add(found[1])
        return cls(
            {name: amount for name, amount in resources.items() if amount},
            frozenset(traits['required']),
            frozenset(traits['forbidden']),
        )

    @override
    def __str__(self) -> str:
        return ', '.join(
            [
                *(
                    f'{name}={amount}'
                    for name, amount in self.resources.items()
                ),
                *sorted(self.required),
                *(f'not {trait}' for trait in sorted(self.forbidden)),
            ]
        )


class Offers(NamedTuple):
    """What Placement says of a request."""

    #: The providers that have its traits.
    with_traits: Container[str]
    #: Those of them that have its resources free as well.
    with_room: Container[str]


def placement_class(node: Node) -> str | None:
    """Return a node's resource class as Nova spells it in Placement."""
    if not node.resource_class:
        return None
    return (
        'CUSTOM_' + re.sub('[^0-9A-Za-z]+', '_', node.resource_class).upper()
    )


def reachable(verdicts: Verdicts, project: str) -> list[Provider]:
    return [
        provider
        for provider in verdicts.cloud.providers.values()
        if verdicts.of(project, provider) not in (None, Verdict.LOCKOUT)
    ]


def by_state(
    cloud: CloudIndex, providers: list[Provider]
) -> dict[State, list[str]]:
    found: dict[State, list[str]] = {state: [] for state in State}
    for provider in providers:
        node = cloud.node_of.get(provider.uuid)
        found[_state(node, provider)].append(provider.uuid)
    return found


def fitting(
    verdicts: Verdicts,
    providers: list[Provider],
    request: Request,
    offers: Offers,
) -> list[Provider]:
    """Return those that suit a request, whether or not a node is free now."""

    def suits(provider: Provider) -> bool:
        if node := verdicts.cloud.node_of.get(provider.uuid):
            # A node has one unit of its own class, and nothing else.
            return request.resources == {placement_class(node): 1}
        return provider.uuid in offers.with_room

    return [
        provider
        for provider in providers
        if provider.uuid in offers.with_traits
        and suits(provider)
        and all(
            r.isolating_traits(provider) <= request.required
            for r in verdicts.reaches
        )
    ]


def _state(node: Node | None, provider: Provider) -> State:
    if not node:
        return State.UNAVAILABLE if provider.withheld else State.VM_HOST
    if node.is_occupied:
        return State.OCCUPIED
    if node.maintenance:
        return State.MAINTENANCE
    is_free = node.state in (None, 'available') and not provider.withheld
    return State.FREE if is_free else State.UNAVAILABLE
