"""Who can land where and why, in sentences."""

import collections
from collections.abc import Collection
import functools
from typing import NamedTuple

from osc_tenancy.core.access.reach import Barrier, Reach
from osc_tenancy.core.access.verdicts import Verdict, Verdicts
from osc_tenancy.core.state import aggregates, labels
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import REQUIRED_OPTION
from osc_tenancy.core.state.snapshot import Aggregate, Node, Provider

_HEADINGS = (
    'own_reachable',
    'locked_out',
    'wrongly_reachable',
    'shared_reachable',
    'shared_unreachable',
)


class Reason(NamedTuple):
    """Some projects or some providers, and why they get what they do."""

    ids: Collection[str]
    why: str


def only_lessee(rules: Rules, node: Node | None) -> str | None:
    """Return the project that leases a node, unless it owns it too."""
    lessee = rules.lessee_of(node) if node else None
    return lessee if node and lessee != node.owner else None


class Explainer:
    def __init__(self, verdicts: Verdicts) -> None:
        self._verdicts, self._cloud = verdicts, verdicts.cloud
        self._keys = functools.cache(self._keys_by_project)

    def ways_in(self, provider: Provider) -> list[Reason]:
        """Say which projects can land on a provider, and through what."""
        found = {}
        for reach in self._verdicts.reaches:
            for aggregate, projects in reach.routes(provider):
                ids = self._cloud.numbering.ids(projects)
                only = next(iter(ids)) if len(ids) == 1 else None
                why = self._through(reach, aggregate, provider, only)
                if traits := reach.isolating_traits(provider):
                    why += (
                        '; only for requests that require '
                        f'{", ".join(sorted(traits))}, as '
                        'enable_isolated_aggregate_filtering is on'
                    )
                if reach.misses_default_zone(provider):
                    why += '; but Placement lacks it in the default zone'
                found[projects, why] = Reason(ids, why)
        return list(found.values())

    def kept_out(self, provider: Provider) -> list[Reason]:
        """Say which entitled projects cannot land on a node, and why."""
        if provider.uuid not in self._verdicts.ownership.private:
            return []
        locked_out = self._verdicts.on(provider).lockout
        return [
            Reason([project], self._why_not(project, provider))
            for project in self._cloud.numbering.each(locked_out)
        ]

    def route(self, project: str, provider: Provider, verdict: Verdict) -> str:
        why = self._why_not if verdict is Verdict.LOCKOUT else self._why
        return why(project, provider)

    def tenure(self, project: str, provider: Provider) -> str:
        """Say by what right a project is entitled to a private machine."""
        rules = self._verdicts.settings.rules
        node = self._cloud.node_of.get(provider.uuid)
        if project == only_lessee(rules, node):
            return 'leased'
        is_owner = node and project == node.owner
        if project in rules.exempt_projects and not is_owner:
            return 'exempt'
        return 'own'

    def confinement(self, project: str) -> list[str]:
        """Say what the scheduler's settings mean for one project."""
        cloud, settings = self._cloud, self._verdicts.settings
        lines = [
            f'{labels.aggregate(cloud, aggregate.name)}: {key} '
            f'({labels.counted(cloud.members(aggregate), "provider")})'
            for aggregate in cloud.aggregates.values()
            if settings.prefilter and project in cloud.tenants(aggregate)
            for key in self._keys(aggregate.uuid)[project]
        ]
        if settings.prefilter and not lines:
            if settings.unconfined_reach_all:
                lines.append(
                    'In no aggregate: not confined while '
                    f'{REQUIRED_OPTION} is off'
                )
            if settings.unconfined_reach_nothing:
                lines.append(
                    'In no aggregate: refused everywhere while '
                    f'{REQUIRED_OPTION} is on'
                )
        if settings.host_filter:
            lines.append(
                'Kept off hosts whose aggregates name only other projects'
            )
        if settings.scheduler and (rules := settings.scheduler.owner_filter):
            lines.append(
                'Exempt from the owner filter'
                if project in rules.exempt_projects
                else "Kept off other projects' nodes by the owner filter"
            )
        return lines or ['Nothing is enforced']

    def providers_by_verdict(self, project: str) -> dict[str, list[Reason]]:
        """Sort every compute node by what it is to a project, and why."""
        groups = collections.defaultdict(list)
        for provider in self._cloud.providers.values():
            if heading := self._heading(project, provider):
                why = self._why if '_reachable' in heading else self._why_not
                reason = why(project, provider)
                if heading in ('own_reachable', 'locked_out') and (
                    (tenure := self.tenure(project, provider)) != 'own'
                ):
                    reason += f' ({tenure})'
                groups[heading, reason].append(provider.uuid)
        found: dict[str, list[Reason]] = {heading: [] for heading in _HEADINGS}
        for (heading, reason), uuids in sorted(groups.items()):
            found[heading].append(Reason(uuids, reason))
        return found

    def _heading(self, project: str, provider: Provider) -> str | None:
        private = provider.uuid in self._verdicts.ownership.private
        match self._verdicts.of(project, provider):
            case Verdict.OWN:
                return 'own_reachable'
            case Verdict.LEAK:
                return 'wrongly_reachable'
            case Verdict.SHARED:
                return 'shared_reachable'
            case Verdict.LOCKOUT if private:
                return 'locked_out'
        if provider.kind == 'compute' and not private:
            return 'shared_unreachable'
        return None

    def _why(self, project: str, provider: Provider) -> str:
        return next(
            self._through(reach, aggregate, provider, project)
            for reach in self._verdicts.reaches
            for aggregate, projects in reach.routes(provider)
            if self._cloud.numbering.has(projects, project)
        )

    def _why_not(self, project: str, provider: Provider) -> str:
        reasons = []
        for reach in self._verdicts.reaches:
            reasons += [
                self._refusal(reach, barrier, project, provider)
                for barrier in reach.barriers(project, provider)
            ]
            if lacking := reach.isolating_traits(provider) - provider.traits:
                reasons.append(
                    'an isolated aggregate requires '
                    f'{", ".join(sorted(lacking))}, which it lacks'
                )
            if reach.misses_default_zone(provider):
                reasons.append(
                    'Placement does not have it in the default zone'
                )
        return '; '.join(dict.fromkeys(reasons))

    def _refusal(
        self, reach: Reach, barrier: Barrier, project: str, provider: Provider
    ) -> str:
        match barrier:
            case Barrier.OWNER_FILTER:
                return 'the owner filter refuses it'
            case Barrier.HOST_FILTER:
                return (
                    f'the aggregates of host {provider.host} name only others'
                )
            case Barrier.SHARED_DISK:
                return "its shared disk is in none of the project's aggregates"
        if reach.scheduler.aggregate_required and (
            project not in self._cloud.confined
        ):
            return f'the project is in no aggregate, with {REQUIRED_OPTION} on'
        return "not in any of the project's aggregates"

    def _through(
        self,
        reach: Reach,
        aggregate: Aggregate | None,
        provider: Provider,
        project: str | None,
    ) -> str:
        """Describe a route, with its key if it is one project's."""
        cloud, steps = self._cloud, []
        if aggregate:
            step = f'through {labels.aggregate(cloud, aggregate.name)}'
            if project:
                step += f', key {min(self._keys(aggregate.uuid)[project])}'
            if project and project not in cloud.tenants(aggregate):
                step += ', if the database ignores case and trailing spaces'
            steps.append(step)
        elif reach.scheduler.prefilter:
            steps.append(f'in no aggregate, with {REQUIRED_OPTION} off')
        if provider.host and reach.admitted_to(provider.host) is not None:
            names = [
                labels.aggregate(cloud, each.name)
                for each in cloud.aggregates_with[provider.host]
                if reach.admitted_through([each.uuid]) is not None
            ]
            steps.append(
                f'admitted to host {provider.host} by {" or ".join(names)}'
            )
        elif reach.scheduler.host_filter:
            steps.append('its host has no tenant keys')
        if reach.scheduler.owner_filter:
            steps.append('passed by the owner filter')
        return '; '.join(steps) or 'nothing is enforced'

    def _keys_by_project(self, uuid: str) -> dict[str, list[str]]:
        keys = collections.defaultdict(list)
        aggregate = self._cloud.aggregates[uuid]
        for key, value in aggregates.tenant_keys(aggregate).items():
            for project in self._cloud.spellings.matches(value, loosely=True):
                keys[project].append(key)
        return keys
