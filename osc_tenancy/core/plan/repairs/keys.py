"""Tenant keys on our aggregates."""

from collections.abc import Iterable, Iterator

from osc_tenancy.core.findings.catalogue import Code, Found
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.desired import DesiredState
from osc_tenancy.core.plan.repairs import members
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import TENANT_KEY
from osc_tenancy.core.state.snapshot import Aggregate

_LOCKOUTS = Code.NODE_UNREACHABLE, Code.VALUE_UNMATCHED


class Keys:
    def __init__(
        self, desired: DesiredState, found: Found, joins: Iterable[Change]
    ) -> None:
        """``joins`` are the drafted changes to members and hosts."""
        self._desired, self._found = desired, found
        # A join grants nothing without its project's key. So the key takes the
        # join's finding, and ignoring that finding skips both.
        self._served = {
            join.project: join.finding
            for join in joins
            if join.project and join.finding is not Code.UNFINISHED
        }

    def draft(self) -> Iterator[Change]:
        desired = self._desired
        if pool := desired.pool:
            poolable = desired.ownership.poolable
            # With no key left, the host filter would open the pool's hosts.
            prune = bool(poolable) or not pool.hosts
            yield from self._name_exactly(pool, poolable, prune)
        for uuid, tenants in desired.intended.items():
            aggregate = desired.cloud.aggregates[uuid]
            # A flavor can require any key of a host's aggregates, through
            # AggregateInstanceExtraSpecsFilter, so such keys must survive.
            prune = not desired.keeps_hosts(aggregate)
            yield from self._name_exactly(aggregate, tenants, prune)
        for project, aggregate in sorted(desired.homes.items()):
            if aggregate.metadata.get(TENANT_KEY) != project:
                yield self._add(aggregate, TENANT_KEY, project)
            for key in aggregates.tenant_keys(aggregate):
                if key != TENANT_KEY:
                    yield self._remove(aggregate, key, Code.STALE_KEY)
        for aggregate in desired.retiring.values():
            if not desired.keeps_keys(aggregate):
                for key in aggregates.tenant_keys(aggregate):
                    yield self._remove(aggregate, key, Code.STALE_AGGREGATE)

    def _name_exactly(
        self, aggregate: Aggregate, tenants: frozenset[str], prune: bool
    ) -> Iterator[Change]:
        """Give each of these projects one key, and maybe remove the rest."""
        keys = aggregates.tenant_keys(aggregate)
        missing = set(tenants)
        for key, value in keys.items():
            if value in missing:
                missing.remove(value)
            elif prune:
                yield self._remove(aggregate, key, Code.STALE_KEY)
        taken = {key.lower() for key in keys}
        for project in sorted(missing):
            key = aggregates.free_name(aggregates.key_for(project), taken)
            taken.add(key.lower())
            yield self._add(aggregate, key, project)

    def _add(self, aggregate: Aggregate, key: str, project: str) -> Change:
        desired, found = self._desired, self._found
        finding = members.confining(desired, found, project)
        if aggregate is desired.pool:
            finding = finding or found.cause(project, Code.PROJECT_UNPOOLED)
        finding = (
            finding
            or self._served.get(project)
            or found.against(project, *_LOCKOUTS)
            or Code.UNFINISHED
        )
        return changes.to_key(aggregate, key, project, project, finding)

    def _remove(self, aggregate: Aggregate, key: str, finding: Code) -> Change:
        value = aggregate.metadata[key]
        meant = self._desired.cloud.spellings.likely_projects(value)
        project = min(meant, default=value or None)
        return changes.to_key(aggregate, key, None, project, finding)
