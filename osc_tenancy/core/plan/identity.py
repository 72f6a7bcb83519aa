"""Finding the aggregates that a saved plan or a journal means."""

from msgspec.structs import replace

from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex

_ONE_OF_A_KIND = Role.POOL, Role.PROJECT


def resolve(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Give each change its aggregate's UUID and name as they are now.

    The name matters to an undo that deletes the aggregate, since its own
    journal must bring it back under that name.
    """
    return [
        replace(change, aggregate_name=aggregate.name)
        if (aggregate := cloud.aggregates.get(change.aggregate or ''))
        else change
        for change in _with_uuids(cloud, changes)
    ]


def _with_uuids(cloud: CloudIndex, changes: list[Change]) -> list[Change]:
    """Find the aggregates that the cloud does not have under the same UUID.

    An aggregate has none until it is created, files of format 1 have none, and
    undo brings a deleted aggregate back under a new one. Then its marker
    decides, or failing that its name.
    """
    missing = {
        uuid: change.aggregate_name
        for change in changes
        if (uuid := change.aggregate) and uuid not in cloud.aggregates
    }
    if not missing:
        return changes
    written = {c.target: c.new or c.old for c in changes if c.is_marker}
    ours = cloud.having_role(*_ONE_OF_A_KIND)
    by_marker = {cloud.markers[a.uuid]: a for a in ours if a.metadata}
    by_name = {a.name: a for a in cloud.aggregates.values()}
    found = {}
    for uuid, name in missing.items():
        marker, namesake = written.get(uuid), by_name.get(name)
        if uuid == aggregates.not_yet_created(name).uuid:
            marker = marker or aggregates.marker_for_name(name, cloud.projects)
        elif namesake and cloud.role(namesake) not in _ONE_OF_A_KIND:
            namesake = None  # The operator has reused the name.
        if aggregate := by_marker.get(marker or '') or namesake:
            found[uuid] = aggregate.uuid
    return [
        change.moved_to(found[uuid])
        if (uuid := change.aggregate) and uuid in found
        else change
        for change in changes
    ]
