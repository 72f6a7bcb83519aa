"""The part of the cloud that a run is about: narrowing and ignore rules.

The whole cloud is always judged. These only choose among the results.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from osc_tenancy.core import changes, crowd, findings, lookup, model
from osc_tenancy.core import fleet as fleets
from osc_tenancy.core import survey as surveys

Item = findings.Finding | changes.Change
# What kind of thing to ignore, and which.
Rule = tuple[str, str | None]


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


class Focus:
    def __init__(self, survey: surveys.Survey, selection: Selection) -> None:
        self._survey, fleet = survey, survey.fleet
        self._machines = {
            lookup.one('node', text, lookup.machines(fleet, text))
            for text in selection.nodes
        }
        self._projects = {
            lookup.one('project', text, lookup.holders(fleet, text))
            for text in selection.projects
        }
        # A key or an aggregate concerns a node through these.
        self._their_projects = {
            project
            for machine in self._machines
            for project in survey.claimants.get(machine, ())
        }
        self._their_aggregates = {
            aggregate.name
            for machine in self._machines
            for provider in fleet.providers_of.get(machine, ())
            for aggregate in fleet.aggregates_of(provider)
            if aggregate is not survey.pool
        }

    def includes(self, item: Item) -> bool:
        if not (self._machines or self._projects):
            return True
        subject = _subject(self._survey.fleet, item)
        return subject.code == findings.Code.NOT_ENFORCED or (
            self._about_machines(subject) and self._about_projects(subject)
        )

    def _about_machines(self, subject: Subject) -> bool:
        if not self._machines:
            return True
        if subject.machines:
            return not self._machines.isdisjoint(subject.machines)
        return subject.aggregate in self._their_aggregates or any(
            project in subject.projects for project in self._their_projects
        )

    def _about_projects(self, subject: Subject) -> bool:
        claimants = self._survey.claimants
        return not self._projects or any(
            project in subject.projects
            or any(project in claimants.get(m, ()) for m in subject.machines)
            for project in self._projects
        )


class IgnoreRules:
    def __init__(self, survey: surveys.Survey, selection: Selection) -> None:
        self._survey = survey
        self._as_given: dict[Rule, Rule] = {
            ('code', code): ('code', code) for code in selection.ignore_codes
        }
        for kind, texts, find in (
            ('node', selection.ignore_nodes, lookup.machines),
            ('project', selection.ignore_projects, lookup.holders),
            ('aggregate', selection.ignore_aggregates, lookup.aggregates),
        ):
            for text in texts:
                # A rule may outlive its subject, but must not be ambiguous.
                found = find(survey.fleet, text) or [text]
                self._as_given[kind, text] = (
                    kind,
                    lookup.one(kind, text, found),
                )
        self._rules = set(self._as_given.values())
        self._used: set[Rule] = set()

    def cover(self, item: Item) -> bool:
        """Do the rules cover all that this is about?"""
        if not self._rules:
            return False
        code, machines, projects, aggregate = _subject(
            self._survey.fleet, item
        )
        used = self._rules & {('code', code), ('aggregate', aggregate)}
        if all(('project', project) in self._rules for project in projects):
            used.update(('project', project) for project in projects)
        if all(map(self._covering, machines)):
            used.update(*map(self._covering, machines))
        self._used |= used
        return bool(used)

    def unused(self) -> Iterator[findings.Finding]:
        """Note the rules that ``cover`` has had no use for."""
        if ('code', findings.Code.IGNORE_UNUSED) in self._rules:
            return
        for (kind, text), rule in self._as_given.items():
            if rule not in self._used:
                yield findings.Finding(
                    findings.Code.IGNORE_UNUSED,
                    f'The rule to ignore {kind} {text!r} matches nothing.',
                    'Correct it or remove it.',
                )

    def _covering(self, machine: str) -> set[Rule]:
        claimants = self._survey.claimants.get(machine, ())
        return self._rules & {
            ('node', machine),
            *(('project', p) for p in claimants),
        }


def _subject(fleet: fleets.Fleet, item: Item) -> Subject:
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
