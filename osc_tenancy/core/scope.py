"""The part of the cloud that a run is about: narrowing and ignore rules.

The whole cloud is always judged. Scope only chooses among the results.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from osc_tenancy.core import changes, crowd, findings, lookup, model
from osc_tenancy.core import survey as surveys


class Selection(model.Value, frozen=True):
    """Names or IDs, as the operator gave them."""

    nodes: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    ignore_codes: tuple[str, ...] = ()
    ignore_nodes: tuple[str, ...] = ()
    ignore_projects: tuple[str, ...] = ()
    ignore_aggregates: tuple[str, ...] = ()


class Subject(NamedTuple):
    """What a finding or a change is about."""

    code: str | None
    # Nodes, or a provider that is not one.
    machines: frozenset[str]
    projects: Collection[str]
    aggregate: str | None


class Scope:
    def __init__(self, survey: surveys.Survey, selection: Selection) -> None:
        self._survey, self._fleet = survey, survey.fleet
        fleet = survey.fleet
        self._machines = {
            lookup.one('node', text, lookup.machines(fleet, text))
            for text in selection.nodes
        }
        self._projects = {
            lookup.one('project', text, self._project_ids(text))
            for text in selection.projects
        }
        self._claimants = {
            project
            for machine in self._machines
            for project in survey.claimants.get(machine, ())
        }
        self._aggregates = {
            aggregate.name
            for machine in self._machines
            for provider in fleet.providers_of.get(machine, ())
            for aggregate in fleet.aggregates_of(provider)
            if aggregate is not survey.pool
        }
        self._rules: dict[tuple[str, str], list[str]] = {
            (kind, text): resolve(text)
            for kind, texts, resolve in (
                ('code', selection.ignore_codes, lambda text: [text]),
                (
                    'node',
                    selection.ignore_nodes,
                    lambda text: lookup.machines(fleet, text),
                ),
                ('project', selection.ignore_projects, self._project_ids),
                (
                    'aggregate',
                    selection.ignore_aggregates,
                    lambda text: lookup.aggregates(fleet, text),
                ),
            )
            for text in texts
        }
        self._ignored: dict[str, set[str]] = {
            kind: set() for kind in ('code', 'node', 'project', 'aggregate')
        }
        for (kind, text), ids in self._rules.items():
            if ids:  # A rule may outlive its subject, but must not be vague.
                self._ignored[kind].add(lookup.one(kind, text, ids))
        self._used: set[tuple[str, str | None]] = set()
        self._narrowed = bool(self._machines or self._projects)

    def _project_ids(self, text: str) -> list[str]:
        """Resolve a project, or an owner that is no project."""
        if found := lookup.projects(self._fleet, text):
            return found
        claimed = any(text in c for c in self._survey.claimants.values())
        return [text] if claimed else []

    def includes(self, item: findings.Finding | changes.Change) -> bool:
        if not self._narrowed:
            return True
        subject = self._subject(item)
        if subject.code == findings.Code.NOT_ENFORCED:
            return True
        return self._about_machines(subject) and self._about_projects(subject)

    def ignores(self, item: findings.Finding | changes.Change) -> bool:
        """Do the rules cover all that this is about?"""
        if not self._rules:
            return False
        code, machines, projects, aggregate = self._subject(item)
        ignored = self._ignored
        used: list[tuple[str, str | None]] = []
        if code in ignored['code']:
            used.append(('code', code))
        if aggregate in ignored['aggregate']:
            used.append(('aggregate', aggregate))
        if projects and all(p in ignored['project'] for p in projects):
            used += [('project', project) for project in projects]
        if machines and all(map(self._rules_for, machines)):
            used += [rule for m in machines for rule in self._rules_for(m)]
        self._used.update(used)
        return bool(used)

    def unused_rules(self) -> Iterator[findings.Finding]:
        """Note the rules that ``ignores`` has had no use for."""
        for (kind, text), ids in self._rules.items():
            if self._used.isdisjoint((kind, each) for each in ids):
                yield findings.Finding(
                    findings.Code.IGNORE_UNUSED,
                    f'The rule to ignore {kind} {text!r} matches nothing.',
                    'Correct it or remove it.',
                )

    def _rules_for(self, machine: str) -> list[tuple[str, str | None]]:
        claimants = self._survey.claimants.get(machine, frozenset())
        rules: list[tuple[str, str | None]] = [
            ('project', p) for p in claimants & self._ignored['project']
        ]
        if machine in self._ignored['node']:
            rules.append(('node', machine))
        return rules

    def _about_machines(self, subject: Subject) -> bool:
        if not self._machines:
            return True
        if subject.machines:
            return not self._machines.isdisjoint(subject.machines)
        return subject.aggregate in self._aggregates or any(
            project in subject.projects for project in self._claimants
        )

    def _about_projects(self, subject: Subject) -> bool:
        claimants = self._survey.claimants
        return not self._projects or any(
            project in subject.projects
            or any(project in claimants.get(m, ()) for m in subject.machines)
            for project in self._projects
        )

    def _subject(self, item: findings.Finding | changes.Change) -> Subject:
        fleet = self._fleet
        if isinstance(item, findings.Finding):
            machines = item.nodes or frozenset(filter(None, [item.provider]))
            return Subject(item.code, machines, item.projects, item.aggregate)
        machines = frozenset(filter(None, [item.node]))
        if item.kind is changes.Kind.HOST:
            machines = fleet.nodes_of(fleet.providers_on[item.item])
        elif item.kind is changes.Kind.MEMBER:
            machines = machines or frozenset([item.target])
        projects = crowd.Crowd(filter(None, [item.project]))
        aggregate = fleet.by_name.get(item.aggregate or '')
        if aggregate and machines and not projects:
            tenants = fleet.tenants(aggregate, loosely=True)
            projects = crowd.Crowd(tenants, but=item.claimants)
        return Subject(item.finding, machines, projects, item.aggregate)
