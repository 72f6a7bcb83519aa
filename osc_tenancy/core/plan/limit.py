"""``--max-revoke``: a guard against bad data in Ironic or Keystone.

If a script clears every owner, or Keystone loses its projects, heal would
faithfully make the scheduler agree. So when too much moves at once, the
changes that are counted are held, and the rest of the plan goes ahead.
"""

import collections
from collections.abc import Iterator
import functools

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import changes, holds, related
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.holds import Fate, Hold
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.ownership import PrivateNode
from osc_tenancy.core.state.snapshot import Provider

# In a small cloud, a few ordinary changes are already a large share.
_FLOOR = 10
_FLOOR_FOR_OPENING_ALL = 3


def exceeded(
    verdicts: Verdicts, ready: list[Change], percent: float | None
) -> dict[Change, Hold]:
    """Return a hold for each change that counts towards too large a share."""
    if percent is None:
        return {}
    limit = _Limit(verdicts, ready, percent)
    return limit.reassigning() | limit.opening() | limit.unpooling()


class _Limit:
    def __init__(
        self, verdicts: Verdicts, ready: list[Change], percent: float
    ) -> None:
        self._verdicts, self._ready, self._percent = verdicts, ready, percent
        self._cloud, self._ownership = verdicts.cloud, verdicts.ownership
        self._kinds = changes.by_kind(ready)
        self._login = self._cloud.snapshot.login_project
        self._has_keys = functools.cache(
            lambda uuid: bool(
                aggregates.tenant_keys(self._cloud.aggregates[uuid])
            )
        )

    def reassigning(self) -> dict[Change, Hold]:
        """Count nodes that change hands, go to nobody or go to the login."""
        by_first_keys = dict(self._taken_by_first_keys())
        fates = by_first_keys | dict(self._taken_by_name())
        private = self._ownership.private
        dedicated = [p for p in self._cloud.vm_hosts if p.uuid in private]
        total = len(self._cloud.nodes) + len(dedicated)
        if not self._too_many(len(fates), total):
            return {}
        counts = collections.Counter(fates.values())
        reason = holds.TooManyMoved(len(fates), total, tuple(counts.items()))
        counted = [*self._concerning(set(fates))]
        if by_first_keys:
            counted += self._first_keys
        return dict.fromkeys(counted, reason)

    def opening(self) -> dict[Change, Hold]:
        """Count private nodes that become shared."""
        members = self._kinds[Kind.MEMBER]
        moving = {c.target for c in members if not c.is_for_a_zone}
        opened = self._cloud.nodes_of(
            provider
            for provider in self._ownership.shared
            if provider.uuid in moving and self._was_private(provider)
        )
        count = len(opened)
        total = count + len(self._ownership.private)
        floor = _FLOOR_FOR_OPENING_ALL if count == total else _FLOOR
        if not self._too_many(count, total, floor):
            return {}
        reason = holds.TooManyShared(count, total)
        return dict.fromkeys(self._concerning(opened), reason)

    def unpooling(self) -> dict[Change, Hold]:
        """Count the pool's keys for projects that Keystone no longer has."""
        pool, spellings = self._cloud.pool, self._cloud.spellings
        if not pool:
            return {}
        counted = [
            change
            for change in self._kinds[Kind.KEY]
            if change.target == pool.uuid
            and change.is_tenant_key
            and change.old
            and not spellings.likely_projects(change.old)
        ]
        total = len(aggregates.tenant_keys(pool))
        if not self._too_many(len(counted), total):
            return {}
        reason = holds.TooManyUnpooled(len(counted), total)
        return dict.fromkeys(counted, reason)

    def _too_many(self, count: int, total: int, floor: int = _FLOOR) -> bool:
        return count >= floor and count * 100 > total * self._percent

    def _taken_by_name(self) -> Iterator[tuple[str, Fate]]:
        """Yield each node that a change reassigns, with its fate."""
        cloud = self._cloud
        leaving = [
            # An aggregate that loses its key is left by all its members.
            (private, uuid)
            for uuid in {change.target for change in self._unkeying}
            for private in self._private(cloud.members(cloud.aggregates[uuid]))
        ]
        for change in self._kinds[Kind.MEMBER] + self._kinds[Kind.HOST]:
            for private in self._private(
                cloud.providers_on[change.item]
                if change.kind is Kind.HOST
                else [cloud.providers[change.target]]
            ):
                if change.old:
                    leaving.append((private, change.aggregate or ''))
                elif (
                    change.project == self._login
                    and self._login in change.claimants
                ):
                    yield private.node.uuid, Fate.TAKEN_BY_LOGIN
        for private, uuid in leaving:
            if fate := self._on_leaving(private, uuid):
                yield private.node.uuid, fate

    def _private(self, providers: list[Provider]) -> list[PrivateNode]:
        private = self._ownership.private
        return [private[p.uuid] for p in providers if p.uuid in private]

    def _on_leaving(self, private: PrivateNode, uuid: str) -> Fate | None:
        cloud, aggregate = self._cloud, self._cloud.aggregates[uuid]
        role, fate = cloud.role(aggregate), self._fate_if_closed(private)
        if not self._has_keys(uuid):
            return None
        if role is Role.POOL:
            # With a real owner, it only stops leaking, which is not counted.
            return fate
        tenants = cloud.tenants(aggregate, loosely=True)
        if (tenants or role is Role.PROJECT) and tenants.isdisjoint(
            private.entitled
        ):
            return fate or Fate.CHANGES_HANDS
        return None

    def _taken_by_first_keys(self) -> Iterator[tuple[str, Fate]]:
        """Yield the nodes that a first heal closes by confining projects."""
        for private in self._ownership.private.values():
            if (
                self._first_keys
                and (fate := self._fate_if_closed(private))
                and self._verdicts.on(private.provider).leak
            ):
                yield private.node.uuid, fate

    def _fate_if_closed(self, private: PrivateNode) -> Fate | None:
        """Say what is suspect about the holders that Ironic names."""
        claimants = self._ownership.claimants[private.node.uuid]
        if claimants.isdisjoint(private.entitled):
            return Fate.LEFT_TO_NOBODY
        return Fate.TAKEN_BY_LOGIN if self._login in claimants else None

    @functools.cached_property
    def _first_keys(self) -> list[Change]:
        """Return the keys with which a first heal confines the projects."""
        # In later heals, a first key is only a new project's. It takes no node
        # from the others, and holding it would leave that project every node.
        settings = self._verdicts.settings
        if self._cloud.pooled or not settings.unconfined_reach_all:
            return []
        return [
            change
            for change in self._kinds[Kind.KEY]
            if change.is_tenant_key
            and change.new
            and change.new not in self._cloud.confined
        ]

    @functools.cached_property
    def _unkeying(self) -> list[Change]:
        cloud = self._cloud
        return [
            change
            for change in self._kinds[Kind.KEY]
            if change.is_tenant_key
            and change.old is not None
            and cloud.role(cloud.aggregates[change.target]) is Role.PROJECT
        ]

    def _was_private(self, provider: Provider) -> bool:
        """Is an unowned node still set up as one project's?"""
        roles = set(map(self._cloud.role, self._cloud.aggregates_of(provider)))
        return Role.PROJECT in roles and Role.POOL not in roles

    def _concerning(self, nodes: set[str] | frozenset[str]) -> list[Change]:
        """Return all that would act on these nodes' doubtful owners."""
        return related.concerning(
            self._cloud, nodes, self._ready, self._unkeying
        )
