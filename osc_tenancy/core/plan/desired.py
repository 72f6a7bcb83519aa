"""Where each node, host and project belongs.

The layout follows effect: what already gives the right reach stays.
"""

from osc_tenancy.core.access.verdicts import Private, Survey
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.snapshot import Aggregate


class Layout:
    def __init__(self, survey: Survey, found: list[Finding]) -> None:
        self.survey, self.cloud = survey, survey.cloud
        self.settings = survey.settings
        self._codes = {finding.code for finding in found}
        self._leaking_grants = {
            (f.provider, f.aggregate)
            for f in found
            if f.code is Code.FOREIGN_GRANT
        }
        self._open_hosts = {f.host for f in found if f.code is Code.OPEN_HOST}
        self._names_taken = {name.lower() for name in self.cloud.by_name}

        #: Our aggregate for each entitled project that has one.
        self.own = self._choose_own()
        #: By project, the name of our aggregate where it needs one.
        self.homes = {
            project: aggregate.name
            for project, aggregate in self.own.items()
            if _is_keyed(aggregate, project)
        }
        #: By host: whose aggregates it joins, and which it leaves.
        self.host_joins: dict[str, list[str]] = {}
        self.host_leaves: dict[str, list[Aggregate]] = {}
        if self.settings.host_filter:
            for host, uniform in sorted(survey.uniform_hosts.items()):
                self._place_host(host, uniform)
        #: The projects that each adopted aggregate should name.
        self.mended = {
            aggregate.name: self._intended_tenants(aggregate)
            for aggregate in survey.having_role(Role.ADOPTED)
            if self.settings.prefilter
            and not (self.settings.host_filter and self.hosts_left(aggregate))
        }
        #: The pool's name, if there is to be one.
        self.pool = self._choose_pool()
        #: By private provider: the aggregate that each project reaches it by.
        self.joins: dict[str, dict[str, str]] = {}
        if self.settings.prefilter:
            self._place_nodes()
        #: Our aggregates that have no further use, by name.
        self.retiring = {
            aggregate.name: aggregate
            for aggregate in survey.having_role(Role.PROJECT, Role.POOL)
            if not self._stays(aggregate)
        }

    def project_of(self, aggregate: Aggregate) -> str:
        marker = self.cloud.markers[aggregate.name]
        return marker.removeprefix(aggregates.PROJECT_MARKER_PREFIX)

    def gates_hosts(self, aggregate: Aggregate) -> bool:
        return self.settings.host_filter and bool(aggregate.hosts)

    def hosts_left(self, aggregate: Aggregate) -> list[str]:
        return [
            host
            for host in aggregate.hosts
            if aggregate not in self.host_leaves.get(host, [])
        ]

    def newly_naming(self, projects: frozenset[str]) -> list[str]:
        """Return the adopted aggregates that gain a key for one of these."""
        return [
            name
            for name, tenants in self.mended.items()
            if projects
            & tenants - self.cloud.tenants(self.cloud.by_name[name])
        ]

    def keeps_keys(self, aggregate: Aggregate) -> bool:
        """Must an aggregate that is of no further use stay as it is?

        Without keys its hosts would be open, and an orphan is left alone.
        """
        members = self.cloud.members[aggregate.name]
        return bool(self.hosts_left(aggregate)) or any(
            p.kind == 'orphan' for p in members
        )

    def evicts(self, aggregate: Aggregate, private: Private) -> bool:
        """Is a private node in an aggregate where it does not belong?"""
        if aggregate in self.host_leaves.get(private.provider.host or '', []):
            return True  # Nova takes one of a host's nodes out along with it.
        match self.cloud.role(aggregate):
            case Role.POOL:
                return True
            case Role.PROJECT:
                return not self._is_own(aggregate, private)
            case Role.ADOPTED:
                named = self.cloud.tenants(aggregate, loosely=True)
                mended = self.mended.get(aggregate.name, named)
                return not (named <= private.allowed >= mended)
            case Role.OPERATORS:
                grant = private.provider.uuid, aggregate.name
                return grant in self._leaking_grants

    def _is_own(self, aggregate: Aggregate, private: Private) -> bool:
        project = self.project_of(aggregate)
        return (
            project in private.entitled and self.own.get(project) is aggregate
        )

    def _stays(self, aggregate: Aggregate) -> bool:
        if self.cloud.role(aggregate) is Role.POOL:
            return not self.settings.prefilter or aggregate.name == self.pool
        return self.homes.get(self.project_of(aggregate)) == aggregate.name

    def _choose_own(self) -> dict[str, Aggregate]:
        own: dict[str, Aggregate] = {}
        for aggregate in sorted(
            self.survey.having_role(Role.PROJECT),
            key=lambda a: not _is_keyed(a, self.project_of(a)),
        ):
            project = self.project_of(aggregate)
            # Keying an aggregate that has hosts would gate those hosts.
            usable = _is_keyed(aggregate, project) or not aggregate.hosts
            if usable and project in self.survey.entitled_projects:
                own.setdefault(project, aggregate)
        return own

    def _intended_tenants(self, aggregate: Aggregate) -> frozenset[str]:
        return frozenset(
            project
            for value in aggregates.tenant_keys(aggregate).values()
            for project in self.cloud.likely_projects(value)
        )

    def _home_for(self, project: str) -> str:
        if project not in self.homes:
            self.homes[project] = (
                self.own[project].name
                if project in self.own
                else self._new_name(aggregates.NAME_PREFIX + project)
            )
        return self.homes[project]

    def _new_name(self, wanted: str) -> str:
        name = aggregates.free_name(wanted, self._names_taken)
        self._names_taken.add(name.lower())
        return name

    def _place_host(self, host: str, uniform: Private) -> None:
        if not uniform.entitled:
            return  # Without a tenant to admit, any removal would open it.
        wrong, others, admitted = [], [], set()
        for aggregate in self.cloud.aggregates_with.get(host, []):
            role = self.cloud.role(aggregate)
            if role is Role.PROJECT and self._is_own(aggregate, uniform):
                admitted.add(self.project_of(aggregate))
            elif role is Role.PROJECT or (
                role is Role.ADOPTED
                and self.survey.admits_strangers(aggregate, uniform)
            ):
                wrong.append(aggregate)
            else:
                others.append(aggregate)
        self.host_leaves[host] = wrong
        reaches = self.survey.reaches
        if host in self._open_hosts or any(
            reach.host_gate(host) is not None for reach in reaches
        ):
            gates = [reach.gate_of(others) or frozenset() for reach in reaches]
            self.host_joins[host] = sorted(
                uniform.entitled - admitted - frozenset.intersection(*gates)
            )
            for project in self.host_joins[host]:
                self._home_for(project)

    def _choose_pool(self) -> str | None:
        if not self.settings.prefilter:
            return None
        if self.survey.pool:
            return self.survey.pool.name
        if self.settings.shared_pool or (
            self.settings.unconfined_reach_all and self._pool_has_effect()
        ):
            return self._new_name(aggregates.POOL_NAME)
        return None

    def _pool_has_effect(self) -> bool:
        """Would someone leak, or lose shared capacity, without a pool?"""
        survey = self.survey
        confined = self._confined_without_pool & survey.entitled_projects
        confined = confined.union(self.homes, *self.mended.values())
        for aggregate in survey.having_role(Role.PROJECT):
            if self.keeps_keys(aggregate):
                confined |= self.cloud.tenants(aggregate, loosely=True)
        released = survey.named_by(Role.PROJECT, loosely=True) - confined
        return bool(
            Code.UNCONFINED_PROJECTS in self._codes
            or (survey.shared and survey.poolable & confined)
            or (survey.private and survey.poolable & released)
        )

    @property
    def _confined_without_pool(self) -> frozenset[str]:
        if self.settings.unconfined_reach_nothing:
            return self.cloud.everyone
        return self.survey.reaches[0].confined

    def _place_nodes(self) -> None:
        confined = (
            self.cloud.everyone
            if self.pool
            else self._confined_without_pool.union(
                self.homes, *self.mended.values()
            )
        )
        reusable = self._reusable()
        keyed = dict(self.homes)
        for uuid, private in self.survey.private.items():
            staying = [
                aggregate
                for aggregate in self.cloud.aggregates_of(private.provider)
                if not self.evicts(aggregate, private)
            ]
            for project in sorted(private.entitled & confined):
                if any(self._grants(a, project, keyed) for a in staying):
                    continue
                if project in reusable and project not in self.homes:
                    name = reusable[project]
                else:
                    name = self._home_for(project)
                self.joins.setdefault(uuid, {})[project] = name

    def _grants(
        self, aggregate: Aggregate, project: str, homes: dict[str, str]
    ) -> bool:
        if self.cloud.role(aggregate) is Role.PROJECT:
            return homes.get(project) == aggregate.name
        return project in self._final_tenants(aggregate)

    def _final_tenants(self, aggregate: Aggregate) -> frozenset[str]:
        return self.mended.get(aggregate.name, self.cloud.tenants(aggregate))

    def _reusable(self) -> dict[str, str]:
        """Return the operator's aggregates that mean one project, no more."""
        reusable: dict[str, str] = {}
        for aggregate in self.survey.having_role(Role.OPERATORS, Role.ADOPTED):
            tenants = self._final_tenants(aggregate)
            values = set(aggregates.tenant_keys(aggregate).values())
            if (
                len(tenants) == 1
                and self.cloud.tenants(aggregate, loosely=True) <= tenants
                and (aggregate.name in self.mended or values <= {*tenants, ''})
                and not aggregate.hosts
                and not aggregates.has_other_keys(aggregate)
                and not aggregates.other_use(aggregate)
            ):
                reusable.setdefault(min(tenants), aggregate.name)
        return reusable


def _is_keyed(aggregate: Aggregate, project: str) -> bool:
    # The one form of key that both mechanisms read in every release.
    return aggregate.metadata.get(aggregates.TENANT_KEY) == project
