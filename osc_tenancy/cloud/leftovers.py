"""What a purge removes besides its plan, since no verdict depends on it."""

from osc_tenancy import errors
from osc_tenancy.cloud.probe.objects import Objects
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.state.traits import OwnerTraits


def remove(services: Services, verdicts: Verdicts) -> list[str]:
    """Remove unused trait names and killed probes. Return what went wrong."""
    cloud, placement = verdicts.cloud, services.placement
    try:
        for name in cloud.snapshot.killed_probes:
            Objects(services, name).remove()
        unused = frozenset(placement.traits_not_in_use())
        ours = OwnerTraits(cloud, verdicts.settings).ours_among(unused)
        services.run.map(placement.delete_trait, sorted(ours))
    except errors.TenancyError as error:
        return [f'Some harmless leftovers remain, so run this again: {error}']
    return []
