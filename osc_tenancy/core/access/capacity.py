"""Why a project gets NoValidHost, even where tenancy lets it land."""

import collections
from collections.abc import Collection, Iterator, Mapping
import enum
import re
from typing import NamedTuple

from osc_tenancy.core.access.flavors import Request
from osc_tenancy.core.access.verdicts import Verdict, Verdicts
from osc_tenancy.core.state import aggregates, labels
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Node, Provider

_NEVER_JUDGED = (
    'the image, networks, zone and hints that a request names; quota; and '
    "any filter that is neither on by default nor tenancy's"
)
_NO_DISK = (
    "a disk of 0, with which Nova's default policy refuses a member's boot "
    'from an image: give the flavor a disk, or boot from a volume'
)


class State(enum.StrEnum):
    FREE = 'free'
    OCCUPIED = 'occupied'
    MAINTENANCE = 'maintenance'
    #: Being cleaned or enrolled, in error, or not yet on offer in Placement.
    UNAVAILABLE = 'unavailable'
    #: Whether a VM host has room depends on the flavor.
    VM_HOST = 'vm_host'


class Offers(NamedTuple):
    """What Placement says of a request."""

    #: The providers in its allocation candidates.
    candidates: Collection[str] = ()
    #: Those that have its traits and aggregates, with or without room.
    eligible: Collection[str] = ()
    #: Placement's error, if it refuses the request as it would Nova's.
    refusal: str | None = None


class Fit(NamedTuple):
    providers: list[Provider]
    #: Sentences on why a boot fails, or has fewer machines to go to.
    obstacles: list[str]
    not_judged: list[str]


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


def member_of(
    verdicts: Verdicts, project: str, request: Request
) -> list[str] | None:
    """Return the ``member_of`` terms that Nova adds to a request.

    None means that Nova refuses the project without asking Placement. Where
    the set-up is in doubt, these are the terms of every possible one.
    """
    terms = set[str]()
    for reach in verdicts.reaches:
        scheduler = reach.scheduler
        if scheduler.prefilter:
            if own := reach.aggregates_naming(project):
                terms.add(f'in:{",".join(own)}')
            elif scheduler.aggregate_required:
                return None
        zone, isolated, traits = [], [], request.traits
        for uuid, aggregate in sorted(reach.aggregates.items()):
            name = aggregates.zone_of(aggregate)
            if name and name == scheduler.default_zone:
                zone.append(uuid)
            if not aggregates.required_traits(aggregate) <= traits:
                isolated.append(uuid)
        if zone:
            terms.add(f'in:{",".join(zone)}')
        if isolated and scheduler.isolation:
            terms.add(f'!in:{",".join(isolated)}')
    return sorted(terms)


def fit(
    verdicts: Verdicts,
    project: str,
    request: Request,
    offers: Offers,
    properties: Mapping[str, Mapping[str, object]],
) -> Fit:
    """Put Placement's answer through Nova's filters.

    ``properties`` are Ironic's, by node.
    """
    cloud, resources = verdicts.cloud, dict(request.resources)

    def suits_once_free(provider: Provider) -> bool:
        """Placement offers no busy node, so go by the node's class."""
        node = cloud.node_of.get(provider.uuid)
        return (
            node is not None
            and _state(node, provider) is not State.FREE
            and provider.uuid in offers.eligible
            and resources == {placement_class(node): 1}
        )

    offered = [
        provider
        for provider in cloud.providers.values()
        if provider.kind == 'compute'
        and (provider.uuid in offers.candidates or suits_once_free(provider))
    ]
    fitting, lacking = [], collections.Counter[str]()
    for provider in offered:
        if not all(
            cloud.numbering.has(reach.filtered(provider), project)
            for reach in verdicts.reaches
        ):
            continue
        node = cloud.node_of.get(provider.uuid)
        if node and (unmet := request.unmet_by(properties.get(node.uuid, {}))):
            lacking.update(unmet)
        else:
            fitting.append(provider)
    obstacles = [
        f'{key}={request.capabilities[key]} rules out '
        f'{labels.counted(count, "node")}'
        for key, count in sorted(lacking.items())
    ]
    if offers.refusal:
        obstacles.append(
            f"Placement refuses Nova's request for it: {offers.refusal}"
        )
    candidates = sum(p.uuid in offers.candidates for p in offered)
    return Fit(
        fitting,
        obstacles,
        list(_not_judged(verdicts, request, fitting, candidates)),
    )


def _not_judged(
    verdicts: Verdicts,
    request: Request,
    fitting: list[Provider],
    candidates: int,
) -> Iterator[str]:
    specs = request.flavor.specs
    if not request.flavor.root_gb:
        yield _NO_DISK
    yield from (f'{key}={specs[key]}' for key in request.other_specs)
    if any(p.uuid not in verdicts.cloud.node_of for p in fitting):
        for key, value in request.capabilities.items():
            yield f'{key}={value}, on VM hosts'
    limit = min(reach.scheduler.max_results for reach in verdicts.reaches)
    if candidates > limit and len(fitting) < candidates:
        yield (
            f'which {limit:,} of {candidates:,} candidates '
            "max_placement_results leaves for Nova's filters"
        )
    yield _NEVER_JUDGED


def _state(node: Node | None, provider: Provider) -> State:
    if not node:
        return State.UNAVAILABLE if provider.withheld else State.VM_HOST
    if node.is_occupied:
        return State.OCCUPIED
    if node.maintenance:
        return State.MAINTENANCE
    is_free = node.state in (None, 'available') and not provider.withheld
    return State.FREE if is_free else State.UNAVAILABLE
