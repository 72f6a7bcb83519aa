"""What a purge removes besides its plan, since no verdict depends on it."""

from collections.abc import Container
from concurrent import futures
from typing import NamedTuple

from osc_tenancy.cloud.probe.objects import Objects
from osc_tenancy.cloud.services import Services
from osc_tenancy.core import purge
from osc_tenancy.core.state import stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate
from osc_tenancy.core.state.traits import OwnerTraits


class Leftovers(NamedTuple):
    killed_probes: tuple[str, ...]
    #: The names of our traits that no provider has.
    traits: frozenset[str]
    #: The settings aggregate, if all that it served is gone.
    settings: Aggregate | None

    def without(self, kept: Container[str]) -> Leftovers:
        traits = frozenset(name for name in self.traits if name not in kept)
        return self._replace(traits=traits)

    def remove(self, services: Services) -> None:
        for name in self.killed_probes:
            Objects(services, name).remove()
        # After a failure, this waits for the requests that are in flight.
        with futures.ThreadPoolExecutor(services.run.concurrency) as pool:
            list(
                pool.map(services.placement.delete_trait, sorted(self.traits))
            )
        if not (aggregate := self.settings):
            return
        ours = stored.our_keys(aggregate)
        if aggregate.hosts or len(ours) < len(aggregate.metadata):
            # An operator has put it to some other use as well.
            services.nova.set_keys(aggregate.id, dict.fromkeys(ours))
        else:
            services.nova.delete(aggregate.id)


def find(services: Services, cloud: CloudIndex) -> Leftovers:
    unused = frozenset(services.placement.traits_not_in_use())
    return Leftovers(
        cloud.snapshot.killed_probes,
        OwnerTraits(cloud, Settings()).ours_among(unused),
        purge.spent_settings(cloud),
    )
