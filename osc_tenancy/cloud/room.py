"""Where Placement has room, which only a question about capacity needs."""

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.access import capacity
from osc_tenancy.core.access.capacity import Offers
from osc_tenancy.core.access.flavors import Request
from osc_tenancy.core.state import evidence
from osc_tenancy.core.state.snapshot import Provider, Snapshot

_DISABLED = 'COMPUTE_STATUS_DISABLED'
_USUAL_CLASSES = frozenset(['VCPU', 'MEMORY_MB', 'DISK_GB'])


def added(services: Services, snapshot: Snapshot) -> Snapshot:
    """Mark the providers that Nova would not give to any request."""
    nodes = {node.uuid for node in snapshot.nodes}
    classes = filter(None, set(map(capacity.placement_class, snapshot.nodes)))
    with_room = set[str]().union(
        *services.run.map(
            lambda name: _having(services, resources=f'{name}:1'),
            sorted(classes),
        )
    )
    disabled = _having(services, required=_DISABLED)
    # Placement does not know that a nova-compute is down.
    down = services.nova.out_of_service(
        [p.name for p in snapshot.providers if p.kind == 'compute']
    )

    def marked(provider: Provider) -> Provider:
        is_a_node = evidence.has_node(provider, nodes)
        is_full = is_a_node and provider.uuid not in with_room
        is_off = provider.uuid in disabled or provider.name in down
        return replace(provider, withheld=is_full or is_off)

    return replace(snapshot, providers=tuple(map(marked, snapshot.providers)))


def request_for(services: Services, text: str, project: str) -> Request:
    """Return what a flavor asks for, if this project may use it."""
    flavor = services.nova.flavor(text, project)
    # Nova skips a class that is neither custom nor standard, and Placement
    # defines every standard one.
    unknown = {
        name
        for name in flavor.resource_classes - _USUAL_CLASSES
        if not name.startswith('CUSTOM_')
        and _listed(services, resources=f'{name}:1') is None
    }
    return Request(flavor, unknown)


def offers(
    services: Services, request: Request, member_of: list[str] | None
) -> Offers:
    """Ask Placement what Nova would, but for every candidate."""
    if member_of is None:
        return Offers()
    try:
        candidates = services.placement.candidates(
            {**request.query(), 'member_of': member_of}
        )
    except errors.ServiceError as error:
        if error.status != 400:
            raise
        return Offers(refusal=str(error))
    traits = [','.join(sorted(request.traits))] if request.traits else []
    return Offers(
        candidates, _having(services, required=traits, member_of=member_of)
    )


def _having(services: Services, **filters: str | list[str]) -> set[str]:
    return _listed(services, **filters) or set()


def _listed(services: Services, **filters: str | list[str]) -> set[str] | None:
    """Return None if a trait or a resource class is not defined."""
    try:
        return {row.uuid for row in services.placement.providers(**filters)}
    except errors.ServiceError as error:
        if error.status != 400:
            raise
        return None
