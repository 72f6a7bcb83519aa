"""Holding a run's writes against the cloud as it is afterwards."""

from osc_tenancy.cloud.reader import Choose, Reader
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.plan import outcomes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.state.index import CloudIndex

# Reading one node by itself costs about as much as listing this many.
_NODES_A_LOOKUP = 60


def cloud_after(
    services: Services, wanted: Choose, before: CloudIndex, sent: list[Change]
) -> CloudIndex:
    """Reread what these changes touched, or everything if that is quicker."""
    touched = outcomes.machines_touched(before, sent)
    # Whether a provider has left an aggregate shows only if that is read.
    written_to = {change.aggregate for change in sent if change.aggregate}
    reader = Reader(
        services, lambda found: wanted(found)._replace(members_of=written_to)
    )
    if len(touched) * _NODES_A_LOOKUP <= len(before.providers):
        return CloudIndex(reader.again(touched, before.snapshot))
    return CloudIndex(reader.everything())
