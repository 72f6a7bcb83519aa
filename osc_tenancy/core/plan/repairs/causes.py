"""Which leak or lockout a change repairs, so that it can be ignored too."""

import msgspec

from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.plan.desired import Layout


class Causes:
    def __init__(self, layout: Layout, found: list[Finding]) -> None:
        self._pool = layout.pool
        self._confined = layout.survey.reaches[-1].confined
        self._codes: dict[tuple[str | None, ...], Code] = {}
        for finding in found:
            for key in self._keys_of(layout, finding):
                self._codes.setdefault(key, finding.code)

    def attribute(self, change: Change) -> Change:
        """Name the finding; without one, the change keeps its drift code."""
        for key in self._keys_for(change) if change.finding else ():
            if code := self._codes.get(key):
                return msgspec.structs.replace(change, finding=code)
        return change

    @staticmethod
    def _keys_of(
        layout: Layout, finding: Finding
    ) -> list[tuple[str | None, ...]]:
        provider, projects = finding.provider, finding.projects
        match finding.code:
            case Code.FOREIGN_GRANT | Code.NODE_IN_POOL:
                entitled = layout.survey.private[provider or ''].entitled
                return [
                    ('member', provider, finding.aggregate),
                    ('provider', provider),
                    *(('project', project) for project in entitled),
                ]
            case Code.NODE_UNREACHABLE | Code.VALUE_UNMATCHED:
                return [('grant', provider, *projects), ('project', *projects)]
            case Code.POOL_INCOMPLETE:
                return [('member', provider, finding.aggregate)]
            case Code.PROJECT_UNPOOLED:
                return [('pool', *projects)]
            case Code.UNCONFINED_PROJECTS:
                return [('unconfined',)]
            case Code.OPEN_HOST | Code.HOST_LOCKOUT:
                joining = layout.host_joins.get(finding.host or '', [])
                return [
                    ('host', finding.host),
                    *(('project', project) for project in joining),
                ]
        return []

    def _keys_for(self, change: Change) -> list[tuple[str | None, ...]]:
        project = change.project
        unconfined: list[tuple[str | None, ...]] = (
            [] if project in self._confined else [('unconfined',)]
        )
        if change.kind is Kind.HOST:
            return [('host', change.item)]
        if change.kind is Kind.MEMBER and not project:
            return [('member', change.target, change.item)]
        if change.kind is Kind.MEMBER:
            return [
                ('grant', change.target, project),
                *unconfined,
                ('provider', change.target),
                ('project', project),
            ]
        if change.new is None or change.new != project:
            return []
        if change.target == self._pool:
            return [*unconfined, ('pool', project), ('project', project)]
        return [*unconfined, ('project', project)]
