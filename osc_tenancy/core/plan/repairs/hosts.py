"""The nova-compute hosts of our aggregates, for the host filter."""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind, Stage
from osc_tenancy.core.plan.desired import Layout
from osc_tenancy.core.plan.repairs import conditions


def draft(layout: Layout) -> Iterator[Change]:
    survey = layout.survey
    for host, wrong in layout.host_leaves.items():
        claimants = survey.claimants[survey.uniform_hosts[host].node.uuid]
        for project in layout.host_joins.get(host, []):
            name = layout.homes[project]
            yield Change(
                Stage.ADD_HOSTS,
                Kind.HOST,
                name,
                host,
                new=changes.PRESENT,
                project=project,
                claimants=claimants,
                finding=Code.UNFINISHED,
                needs=(conditions.keyed(name), conditions.unkeyed(name)),
                gives=(conditions.gated(host),),
            )
        for aggregate in wrong:
            yield Change(
                Stage.REMOVE_HOSTS,
                Kind.HOST,
                aggregate.name,
                host,
                old=changes.PRESENT,
                claimants=claimants,
                finding=Code.STALE_MEMBER,
                needs=(
                    conditions.made(aggregate.name),
                    conditions.gated(host),
                ),
                gives=(conditions.unhosted(aggregate.name),),
            )
