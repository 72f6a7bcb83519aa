"""Where Placement has room, which only a question about capacity needs."""

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.access import capacity
from osc_tenancy.core.access.capacity import Offers, Request
from osc_tenancy.core.state import evidence
from osc_tenancy.core.state.snapshot import Provider, Snapshot

_DISABLED = 'COMPUTE_STATUS_DISABLED'


def added(services: Services, snapshot: Snapshot) -> Snapshot:
    """Mark the providers that Placement would not offer to any request."""
    nodes = {node.uuid for node in snapshot.nodes}
    classes = filter(None, set(map(capacity.placement_class, snapshot.nodes)))
    with_room = set[str]().union(
        *services.run.map(
            lambda name: _having(services, resources=f'{name}:1'),
            sorted(classes),
        )
    )
    disabled = _having(services, required=_DISABLED)

    def marked(provider: Provider) -> Provider:
        is_a_node = evidence.has_node(provider, nodes)
        is_full = is_a_node and provider.uuid not in with_room
        return replace(provider, withheld=is_full or provider.uuid in disabled)

    return replace(snapshot, providers=tuple(map(marked, snapshot.providers)))


def for_flavor(
    services: Services, text: str, project: str
) -> tuple[Request, Offers]:
    """Return what a flavor asks for, and who in Placement has that."""
    request = services.nova.flavor(text, project)
    traits = [*request.required, *(f'!{each}' for each in request.forbidden)]
    amounts = (f'{name}:{n}' for name, n in request.resources.items())
    by_trait = {'required': ','.join(sorted(traits))} if traits else {}
    return request, Offers(
        _having(services, **by_trait),
        _having(services, resources=','.join(amounts)),
    )


def _having(services: Services, **filters: str) -> set[str]:
    try:
        return {row.uuid for row in services.placement.providers(**filters)}
    except errors.ServiceError as error:
        # Placement answers 400 for a trait or a resource class that is not
        # defined, which no provider can then have.
        if error.status != 400:
            raise
        return set()
