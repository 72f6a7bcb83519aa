"""Leaks: a project can reach, or sits on, a node it is not entitled to.

The verdict says who leaks. This only works out by which route, and words it.
"""

import collections
from collections.abc import Iterator
import dataclasses
import datetime
import enum
import shlex

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.ownership import PrivateNode
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.settings import Scheduler
from osc_tenancy.core.state.snapshot import Aggregate, Node


@dataclasses.dataclass
class _Opening:
    """Many nodes that leak for one reason, which makes one finding."""

    nodes: set[str] = dataclasses.field(default_factory=set)
    intruders: ProjectSet = NOBODY

    def add(self, private: PrivateNode, intruders: ProjectSet) -> None:
        self.nodes.add(private.node.uuid)
        self.intruders |= intruders


class _Lapse(enum.Enum):
    """Why a project gets to a node without sharing an aggregate with it."""

    NOTHING_ENFORCED = enum.auto()
    NO_AGGREGATE = enum.auto()
    HOST_FILTER = enum.auto()
    OWNER_FILTER = enum.auto()


def find(verdicts: Verdicts, ignored: ProjectSet) -> Iterator[Finding]:
    """Find every leak.

    The ``ignored`` projects that are in no aggregate get a finding of their
    own. That one is then hidden, and the other counts only the rest.
    """
    yield from _foreign_instances(verdicts)
    yield from _foreign_vms(verdicts)
    unenforced, unconfined = _Opening(), _Opening()
    hosts: dict[str | None, _Opening] = collections.defaultdict(_Opening)
    for private in verdicts.ownership.private.values():
        for way, intruders in _intruders_by_way(verdicts, private).items():
            if way is _Lapse.OWNER_FILTER:
                yield _filter(verdicts, private, intruders)
            elif way is _Lapse.HOST_FILTER:
                hosts[private.provider.host].add(private, intruders)
            elif way is _Lapse.NO_AGGREGATE:
                unconfined.add(private, intruders)
            elif way is _Lapse.NOTHING_ENFORCED:
                unenforced.add(private, intruders)
            else:
                aggregate = verdicts.cloud.aggregates[way]
                yield _grant(verdicts, private, aggregate, intruders)
    for host, opening in hosts.items():
        yield _host(verdicts, host, opening)
    if not all(each.modes for each in verdicts.settings.schedulers):
        yield _not_enforced(verdicts, unenforced)
    for some in ignored, ~ignored:
        if intruders := unconfined.intruders & some:
            yield _unconfined(verdicts, _Opening(unconfined.nodes, intruders))


def last_unexplained_landing(
    verdicts: Verdicts, scheduler: Scheduler | None
) -> datetime.datetime | None:
    """Return when a stranger last got onto a node that this keeps it from."""
    cloud = verdicts.cloud
    reaches = [r for r in verdicts.reaches if r.scheduler == scheduler]
    return max(
        (
            instance.since
            for node, provider, entitled in (
                verdicts.ownership.private.values()
            )
            if (instance := node.instance)
            and instance.since
            and instance.project in cloud.projects
            and instance.project not in entitled
            and not any(
                cloud.numbering.has(reach.projects(provider), instance.project)
                for reach in reaches
            )
        ),
        default=None,
    )


def _intruders_by_way(
    verdicts: Verdicts, private: PrivateNode
) -> dict[str | _Lapse, ProjectSet]:
    """Return who leaks through each aggregate, and through each lapse."""
    found: dict[str | _Lapse, ProjectSet] = {}
    is_a_node = private.provider.uuid in verdicts.cloud.node_of
    for reach in verdicts.reaches:
        if leaking := verdicts.under(reach, private.provider).leak:
            for aggregate, projects in reach.routes(private.provider):
                if intruders := projects & leaking:
                    way = (
                        aggregate.uuid
                        if aggregate
                        else _lapse(reach.scheduler, is_a_node)
                    )
                    found[way] = found.get(way, NOBODY) | intruders
    return found


def _lapse(scheduler: Scheduler, is_a_node: bool) -> _Lapse:
    if scheduler.prefilter:
        return _Lapse.NO_AGGREGATE
    if scheduler.owner_filter and is_a_node:
        return _Lapse.OWNER_FILTER
    return (
        _Lapse.HOST_FILTER
        if scheduler.host_filter
        else _Lapse.NOTHING_ENFORCED
    )


def _foreign_instances(verdicts: Verdicts) -> Iterator[Finding]:
    cloud, rules = verdicts.cloud, verdicts.settings.rules
    for node in cloud.nodes.values():
        claimants = verdicts.ownership.claimants[node.uuid]
        if not (claimants and node.instance and node.instance.project):
            continue
        occupant = node.instance.project
        if occupant not in rules.entitled(claimants):
            yield Finding(
                Code.FOREIGN_INSTANCE,
                f'{labels.project(cloud, occupant)} runs instance '
                f'{node.instance.uuid} on {labels.node(cloud, node.uuid)}, '
                f'which is for {labels.projects(cloud, claimants)}.',
                _moving(verdicts, node, occupant),
                nodes=frozenset([node.uuid]),
                projects=(occupant,),
                instance=node.instance.uuid,
            )


def _moving(verdicts: Verdicts, node: Node, occupant: str) -> str:
    remedy = (
        'Move the server: Nova cannot migrate it, so have its project boot '
        'another and delete this one.'
    )
    # A lease would displace a lessee. It would also keep Ironic's mark of an
    # automatic one, and then grant nothing.
    is_leased = node.lessee or node.automatic_lessee
    if is_leased or verdicts.settings.rules.lessee == 'ignore':
        return remedy
    return (
        f'{remedy} Only if that project is meant to have the node, lease it: '
        + remedies.in_ironic(
            f'set --lessee {shlex.quote(occupant)} {node.uuid}'
        )
    )


def _foreign_vms(verdicts: Verdicts) -> Iterator[Finding]:
    cloud, rules = verdicts.cloud, verdicts.settings.rules
    for host in cloud.vm_hosts:
        claimants = verdicts.ownership.claimants[host.uuid]
        for uuid, occupant in ((i.uuid, i.project) for i in host.instances):
            if not (claimants and occupant):
                continue
            if occupant not in rules.entitled(claimants):
                tenants = claimants.intersection(cloud.projects)
                yield Finding(
                    Code.FOREIGN_INSTANCE,
                    f'{labels.project(cloud, occupant)} runs instance {uuid} '
                    f'on {labels.node(cloud, host.uuid)}, which is for '
                    f'{labels.projects(cloud, tenants)}.',
                    'Once heal has closed the host, have the instance '
                    'migrated or deleted.',
                    nodes=frozenset([host.uuid]),
                    projects=(occupant,),
                    instance=uuid,
                )


def _intrusion(
    verdicts: Verdicts, private: PrivateNode, intruders: ProjectSet
) -> str:
    cloud, uuid = verdicts.cloud, private.node.uuid
    holders = private.entitled & verdicts.ownership.claimants[uuid]
    return (
        f'{labels.projects(cloud, cloud.numbering.ids(intruders))} can land '
        f'on {labels.node(cloud, uuid)}, which is for '
        f'{labels.projects(cloud, holders)}'
    )


def _grant(
    verdicts: Verdicts,
    private: PrivateNode,
    aggregate: Aggregate,
    intruders: ProjectSet,
) -> Finding:
    cloud = verdicts.cloud
    problem = (
        f'{_intrusion(verdicts, private, intruders)}, through '
        f'{labels.aggregate(cloud, aggregate.name)}'
    )
    if cloud.tenants(aggregate) <= private.entitled:
        problem += ", if Nova's database ignores case and trailing spaces"
    in_pool = cloud.role(aggregate) is Role.POOL
    return Finding(
        Code.NODE_IN_POOL if in_pool else Code.FOREIGN_GRANT,
        f'{problem}.',
        'Heal takes that grant away.',
        nodes=frozenset([private.node.uuid]),
        provider=private.provider.uuid,
        projects=cloud.numbering.ids(intruders),
        aggregate=aggregate,
    )


def _filter(
    verdicts: Verdicts, private: PrivateNode, intruders: ProjectSet
) -> Finding:
    return Finding(
        Code.FILTER_LEAK,
        f'{_intrusion(verdicts, private, intruders)}, through the owner '
        'filter.',
        remedies.ALIGN_THE_FILTER,
        nodes=frozenset([private.node.uuid]),
        provider=private.provider.uuid,
        projects=verdicts.cloud.numbering.ids(intruders),
    )


def _not_enforced(verdicts: Verdicts, opening: _Opening) -> Finding:
    stated = verdicts.settings.scheduler
    wanted = stated if stated and stated.modes else Scheduler(prefilter=True)
    nodes = f'any node ({len(opening.nodes):,} are private)'
    problem = (
        'The scheduler enforces no tenancy, so any project can land on '
        f'{nodes}.'
    )
    if stated and stated.site_filters:
        problem = (
            'The scheduler enforces no tenancy that audit can judge. Unless '
            f'{" or ".join(stated.site_filters)} does, any project can land '
            f'on {nodes}.'
        )
    lead = 'Once heal --scheduler prefilter has prepared the aggregates,'
    if verdicts.cloud.pool or not wanted.prefilter:
        lead = 'To mend it,'
    return Finding(
        Code.NOT_ENFORCED,
        problem,
        f'{lead} {remedies.reconfiguring(Scheduler(), wanted)}',
        nodes=frozenset(opening.nodes),
        projects=verdicts.cloud.numbering.ids(opening.intruders),
    )


def _unconfined(verdicts: Verdicts, opening: _Opening) -> Finding:
    intruders = verdicts.cloud.numbering.ids(opening.intruders)
    return Finding(
        Code.UNCONFINED_PROJECTS,
        f'{labels.counted(intruders, "project")} in no aggregate can land '
        f'on {labels.counted(opening.nodes, "private node")}: '
        f'{labels.projects(verdicts.cloud, intruders)}.',
        'Heal confines each to its own nodes and the shared pool.',
        nodes=frozenset(opening.nodes),
        projects=intruders,
    )


def _host(verdicts: Verdicts, host: str | None, opening: _Opening) -> Finding:
    intruders = verdicts.cloud.numbering.ids(opening.intruders)
    mixed = host and host not in verdicts.ownership.private_hosts
    return Finding(
        Code.MIXED_HOST if mixed else Code.OPEN_HOST,
        f'{labels.projects(verdicts.cloud, intruders)} can land on '
        f'{labels.counted(opening.nodes, "private node")} of host '
        f'{host or "(unknown)"}.',
        remedies.SPLIT_THE_HOST if mixed else _closing(verdicts, host),
        nodes=frozenset(opening.nodes),
        projects=intruders,
        host=host,
    )


def _closing(verdicts: Verdicts, host: str | None) -> str:
    """Say what would close a private host to strangers."""
    cloud = verdicts.cloud
    if host is None:
        return 'Nova lists no hypervisor for them: map their nova-compute.'
    if not verdicts.ownership.private_hosts[host].entitled:
        if any(p.uuid in cloud.node_of for p in cloud.providers_on[host]):
            return 'Give its nodes an owner that is a project.'
        return "Give its dedicated aggregate a project's ID as a tenant key."
    for aggregate in cloud.aggregates_with.get(host, []):
        if not verdicts.admits_strangers(aggregate, host):
            continue
        where = labels.aggregate(cloud, aggregate.name)
        if cloud.role(aggregate) is Role.POOL:
            return f'Take the host out of {where}.'
        if cloud.role(aggregate) is Role.OPERATORS:
            return (
                f'Take the host out of {where}, or let heal do that: '
                f'{remedies.adopting(verdicts, aggregate)}'
            )
    return 'Heal keeps the host for its tenants.'
