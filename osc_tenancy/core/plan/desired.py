"""Where each node, host and project belongs.

This goes by effect: an aggregate that already gives the right reach is left
as it is, whoever made it. It says nothing of order or safety, which are the
gate's to judge.
"""

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings.catalogue import Code, Found
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.ownership import PrivateNode
from osc_tenancy.core.state.project_sets import NOBODY
from osc_tenancy.core.state.snapshot import Aggregate, Provider


class DesiredState:
    def __init__(self, verdicts: Verdicts, heeded: Found) -> None:
        """``heeded`` are the leaks and lockouts that no rule ignores."""
        self._verdicts, self._heeded = verdicts, heeded
        self.cloud, self.settings = verdicts.cloud, verdicts.settings
        self.ownership = verdicts.ownership
        self._names_taken = {*verdicts.cloud.aggregate_names}
        self._own = self._choose_own()

        #: By project: our aggregate for it, if it needs one.
        self.homes = {
            project: aggregate
            for project, aggregate in self._own.items()
            if _is_keyed(aggregate, project)
        }
        # A confined project needs an aggregate even if it has no nodes, since
        # a project that no aggregate names reaches everything.
        confined = self.settings.confine & self.cloud.projects.keys()
        for project in sorted(confined) if self.settings.prefilter else ():
            self._home_for(project)
        #: By host: the projects whose aggregates it joins.
        self.host_joins: dict[str, list[str]] = {}
        #: By host: the aggregates that it leaves.
        self.host_leaves: dict[str, list[Aggregate]] = {}
        if self.settings.host_filter:
            for host, node in sorted(self.ownership.private_hosts.items()):
                self._place_host(host, node)
        #: By adopted aggregate: the projects that its values mean to name.
        self.intended = {
            aggregate.uuid: self._intended_tenants(aggregate)
            for aggregate in self.cloud.having_role(Role.ADOPTED)
            if self.settings.prefilter
            and not (self.settings.host_filter and self.keeps_hosts(aggregate))
        }
        #: The shared pool, if there is to be one.
        self.pool = self._choose_pool()
        #: By private provider and project: the aggregate to join.
        self.joins: dict[str, dict[str, Aggregate]] = {}
        if self.settings.prefilter:
            self._place_nodes()
        #: By UUID: our aggregates that have no further use.
        self.retiring = {
            aggregate.uuid: aggregate
            for aggregate in self.cloud.having_role(Role.PROJECT, Role.POOL)
            if not self._stays(aggregate)
        }

    def project_of(self, aggregate: Aggregate) -> str:
        marker = self.cloud.markers[aggregate.uuid]
        return marker.removeprefix(aggregates.PROJECT_MARKER_PREFIX)

    def is_for_the_pool(self, provider: Provider) -> bool:
        """Does this shared provider belong in the pool, or is it pinned?"""
        return provider.uuid not in self._verdicts.left_out

    def keeps_hosts(self, aggregate: Aggregate) -> bool:
        return not all(self._leaves(h, aggregate) for h in aggregate.hosts)

    def keeps_keys(self, aggregate: Aggregate) -> bool:
        """Must an aggregate of no further use keep its tenant keys?

        Without keys, the host filter would open its hosts to everyone. And
        an orphan's node may come back, so its aggregates are left alone.
        """
        return self.keeps_hosts(aggregate) or any(
            p.kind == 'orphan' for p in self.cloud.members(aggregate)
        )

    def keeps_member(self, aggregate: Aggregate, provider: Provider) -> bool:
        """Is this a member of an aggregate of ours that heal leaves there?"""
        if provider.uuid in self.ownership.private or provider.kind == 'other':
            return False
        is_vm_host = provider.uuid not in self.cloud.node_of
        return bool(
            provider.kind != 'compute'
            or aggregate.uuid in self.cloud.other_uses
            # Nova keeps a VM host's membership in step with the host list.
            or (is_vm_host and self.keeps_hosts(aggregate))
        )

    def evicts(self, aggregate: Aggregate, private: PrivateNode) -> bool:
        """Is a private node in an aggregate where it does not belong?"""
        # When a host leaves an aggregate, Nova takes one of its nodes out in
        # Placement too. Which one is unknown, so none may rely on staying.
        if self._leaves(private.provider.host, aggregate):
            return True
        match self.cloud.role(aggregate):
            case Role.POOL:
                return True
            case Role.CLOSED:
                return False
            case Role.PROJECT:
                return not self._is_own(aggregate, private)
            case Role.ADOPTED:
                named = self.cloud.tenants(aggregate, loosely=True)
                intended = self.intended.get(aggregate.uuid, named)
                return not (named <= private.entitled >= intended)
            case Role.OPERATORS:
                uuid, code = private.provider.uuid, Code.FOREIGN_GRANT
                return bool(self._heeded.cause(uuid, code, through=aggregate))

    def _leaves(self, host: str | None, aggregate: Aggregate) -> bool:
        leaving = self.host_leaves.get(host or '', ())
        return any(each is aggregate for each in leaving)

    def _is_own(self, aggregate: Aggregate, private: PrivateNode) -> bool:
        project = self.project_of(aggregate)
        return (
            project in private.entitled and self._own.get(project) is aggregate
        )

    def _stays(self, aggregate: Aggregate) -> bool:
        if self.cloud.role(aggregate) is Role.POOL:
            return not self.settings.prefilter or aggregate is self.pool
        return self.homes.get(self.project_of(aggregate)) is aggregate

    def _choose_own(self) -> dict[str, Aggregate]:
        """Return the existing aggregate of each project that may need one."""
        wanted = self.ownership.entitled | self.settings.confine
        own: dict[str, Aggregate] = {}
        for aggregate in sorted(
            self.cloud.having_role(Role.PROJECT), key=lambda a: not a.metadata
        ):
            project = self.project_of(aggregate)
            if project in wanted:
                own.setdefault(project, aggregate)
        return own

    def _intended_tenants(self, aggregate: Aggregate) -> frozenset[str]:
        return frozenset(
            project
            for value in aggregates.tenant_keys(aggregate).values()
            for project in self.cloud.spellings.likely_projects(value)
        )

    def _home_for(self, project: str) -> Aggregate:
        if project not in self.homes:
            self.homes[project] = self._own.get(project) or self._new(
                aggregates.NAME_PREFIX + project
            )
        return self.homes[project]

    def _new(self, wanted: str) -> Aggregate:
        name = aggregates.free_name(wanted, self._names_taken)
        self._names_taken.add(name.lower())
        return aggregates.not_yet_created(name)

    def _place_host(self, host: str, node: PrivateNode) -> None:
        if not node.entitled:
            # No aggregate could replace those that the host is in, and a host
            # in none is open to everyone. So it stays where it is.
            return
        wrong, others, missing = [], [], set(node.entitled)
        for aggregate in self.cloud.aggregates_with.get(host, []):
            role = self.cloud.role(aggregate)
            if role is Role.PROJECT and self._is_own(aggregate, node):
                missing.remove(self.project_of(aggregate))
            elif role is Role.PROJECT or (
                role is Role.ADOPTED
                and self._verdicts.admits_strangers(aggregate, host)
            ):
                wrong.append(aggregate)
            else:
                others.append(aggregate.uuid)
        self.host_leaves[host] = wrong
        reaches, has = self._verdicts.reaches, self.cloud.numbering.has
        # A host in an aggregate of ours counts as closed even if that has lost
        # its key, since heal is about to put the key back.
        closed = missing != node.entitled or any(
            reach.admitted_to(host) is not None for reach in reaches
        )
        if closed or self._heeded.cause(host, Code.OPEN_HOST):
            admitted = [r.admitted_through(others) or NOBODY for r in reaches]
            self.host_joins[host] = sorted(
                project
                for project in missing
                if not all(has(each, project) for each in admitted)
            )
            for project in *self.host_joins[host], *node.entitled - missing:
                self._home_for(project)

    def _choose_pool(self) -> Aggregate | None:
        if not self.settings.prefilter:
            return None
        if self.cloud.pool:
            return self.cloud.pool
        if self.settings.shared_pool or (
            self.settings.unconfined_reach_all and self._pool_has_effect()
        ):
            return self._new(aggregates.POOL_NAME)
        return None

    def _pool_has_effect(self) -> bool:
        """Would someone leak, or lose shared capacity, without a pool?"""
        cloud, ownership = self.cloud, self.ownership
        if self._heeded.codes & {
            Code.UNCONFINED_PROJECTS,
            Code.PROJECT_UNPOOLED,
        }:
            return True
        ours = cloud.having_role(Role.PROJECT)
        in_ours = cloud.named_by(ours, loosely=True)
        # A reservation confines a project that is still due the pool. What it
        # lacks today is a finding, but it may also lose an aggregate of ours.
        in_others = cloud.named_by(
            cloud.having_role(Role.OPERATORS, Role.ADOPTED)
        )
        confined = (self._confined_now() & ownership.entitled).union(
            self.homes,
            in_ours & in_others,
            *(projects - in_others for projects in self.intended.values()),
            cloud.named_by(filter(self.keeps_keys, ours), loosely=True),
        )
        set_free = in_ours - confined
        return bool(
            (
                any(map(self.is_for_the_pool, ownership.shared))
                and ownership.poolable & confined
            )
            or (ownership.private and ownership.poolable & set_free)
        )

    def _confined_now(self) -> frozenset[str]:
        """Return the projects that might need an aggregate to reach a node."""
        if self.settings.unconfined_reach_nothing:
            return frozenset(self.cloud.projects)
        everywhere = self.cloud.aggregates.values()
        return self.cloud.named_by(everywhere, loosely=True)

    def _place_nodes(self) -> None:
        confined = frozenset(self.cloud.projects)
        if not self.pool:
            confined = self._confined_now().union(
                self.homes, *self.intended.values()
            )
        reusable = self._reusable()
        for uuid, private in self.ownership.private.items():
            staying = [
                aggregate
                for aggregate in self.cloud.aggregates_of(private.provider)
                if not self.evicts(aggregate, private)
            ]
            for project in sorted(private.entitled & confined):
                if any(self._grants(each, project) for each in staying):
                    continue
                if project in reusable and project not in self.homes:
                    aggregate = reusable[project]
                else:
                    aggregate = self._home_for(project)
                self.joins.setdefault(uuid, {})[project] = aggregate

    def _grants(self, aggregate: Aggregate, project: str) -> bool:
        if self.cloud.role(aggregate) is Role.PROJECT:
            return self.homes.get(project) is aggregate
        return project in self._final_tenants(aggregate)

    def _final_tenants(self, aggregate: Aggregate) -> frozenset[str]:
        return self.intended.get(aggregate.uuid, self.cloud.tenants(aggregate))

    def _reusable(self) -> dict[str, Aggregate]:
        """Return the operator's aggregates that mean one project, no more."""
        reusable: dict[str, Aggregate] = {}
        for aggregate in self.cloud.having_role(Role.OPERATORS, Role.ADOPTED):
            tenants = self._final_tenants(aggregate)
            values = set(aggregates.tenant_keys(aggregate).values())
            if (
                len(tenants) == 1
                and self.cloud.tenants(aggregate, loosely=True) <= tenants
                and (
                    aggregate.uuid in self.intended or values <= {*tenants, ''}
                )
                and not aggregate.hosts
                and not aggregates.has_other_keys(aggregate)
                and aggregate.uuid not in self.cloud.other_uses
            ):
                reusable.setdefault(min(tenants), aggregate)
        return reusable


def _is_keyed(aggregate: Aggregate, project: str) -> bool:
    # The plain key with one ID is the only form that both the pre-filter and
    # the host filter read, in every Nova release.
    return aggregate.metadata.get(aggregates.TENANT_KEY) == project
