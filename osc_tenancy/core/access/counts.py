"""How many nodes each project has, reaches and cannot reach."""

import collections
from typing import NamedTuple

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.state.project_sets import union
from osc_tenancy.core.state.snapshot import Project


class NodeCounts(NamedTuple):
    project: Project
    owned: int
    leased: int
    reachable: int
    wrongly_reachable: int
    # Of the private nodes that it is entitled to.
    locked_out: int


def by_project(verdicts: Verdicts) -> list[NodeCounts]:
    """Count a node if it qualifies under any set-up the cloud might have."""
    cloud, rules = verdicts.cloud, verdicts.settings.rules
    count = cloud.numbering.count
    private = [each.provider for each in verdicts.ownership.private.values()]
    shared = [p for p in verdicts.ownership.shared if p.uuid in cloud.node_of]
    columns = (
        collections.Counter(map(rules.owner_of, cloud.nodes.values())),
        collections.Counter(map(rules.lessee_of, cloud.nodes.values())),
        count(
            union(reach.projects(provider) for reach in verdicts.reaches)
            for provider in private + shared
        ),
        count(verdicts.on(provider).leak for provider in private),
        count(verdicts.on(provider).lockout for provider in private),
    )
    return [
        NodeCounts(project, *(column[project.id] for column in columns))
        for project in sorted(
            cloud.projects.values(), key=lambda p: (p.name, p.id)
        )
    ]
