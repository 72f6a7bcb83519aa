"""Writing to the aggregate that holds the settings and the probe's result."""

from osc_tenancy import errors
from osc_tenancy.cloud.nova import Nova
from osc_tenancy.core.state import aggregates, stored
from osc_tenancy.core.state.snapshot import Aggregate


def write(
    nova: Nova, aggregate: Aggregate | None, edits: stored.Edits
) -> None:
    added: stored.Edits = {k: v for k, v in edits.items() if v is not None}
    removed: stored.Edits = {k: v for k, v in edits.items() if v is None}
    if not aggregate:
        if not added:
            return
        aggregate = nova.create(aggregates.SETTINGS_NAME)
        if (aggregate.metadata or aggregate.hosts) and not stored.find(
            [aggregate]
        ):
            raise errors.TenancyError(
                f'An aggregate of yours is called {aggregate.name}, which is '
                'the name for the stored settings. Rename it.'
            )
    # Given both in one request, Nova would remove before it adds, and a heal
    # in between would see a list as empty.
    nova.set_keys(aggregate.id, stored.with_header(added))
    nova.set_keys(aggregate.id, removed)
