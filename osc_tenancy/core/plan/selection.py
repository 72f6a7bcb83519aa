"""The part of the cloud that a run is about: narrowing and ignore rules.

The whole cloud is always judged. These only choose among the results.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from osc_tenancy.core.access.verdicts import Survey
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.state import lookup
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import Crowd
from osc_tenancy.core.state.snapshot import Value

Item = Finding | Change
# What kind of thing to ignore, and which.
Rule = tuple[str, str | None]


class Selection(Value, frozen=True):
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
    def __init__(self, survey: Survey, selection: Selection) -> None:
        self._survey, cloud = survey, survey.cloud
        self._machines = {
            lookup.one('node', text, lookup.machines(cloud, text))
            for text in selection.nodes
        }
        self._projects = {
            lookup.one('project', text, lookup.holders(cloud, text))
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
            for provider in cloud.providers_of.get(machine, ())
            for aggregate in cloud.aggregates_of(provider)
            if aggregate is not survey.pool
        }

    def includes(self, item: Item) -> bool:
        if not (self._machines or self._projects):
            return True
        subject = _subject(self._survey.cloud, item)
        return subject.code == Code.NOT_ENFORCED or (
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
    def __init__(self, survey: Survey, selection: Selection) -> None:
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
                found = find(survey.cloud, text) or [text]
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
            self._survey.cloud, item
        )
        used = self._rules & {('code', code), ('aggregate', aggregate)}
        if all(('project', project) in self._rules for project in projects):
            used.update(('project', project) for project in projects)
        if all(map(self._covering, machines)):
            used.update(*map(self._covering, machines))
        self._used |= used
        return bool(used)

    def unused(self) -> Iterator[Finding]:
        """Note the rules that ``cover`` has had no use for."""
        if ('code', Code.IGNORE_UNUSED) in self._rules:
            return
        for (kind, text), rule in self._as_given.items():
            if rule not in self._used:
                yield Finding(
                    Code.IGNORE_UNUSED,
                    f'The rule to ignore {kind} {text!r} matches nothing.',
                    'Correct it or remove it.',
                )

    def _covering(self, machine: str) -> set[Rule]:
        claimants = self._survey.claimants.get(machine, ())
        return self._rules & {
            ('node', machine),
            *(('project', p) for p in claimants),
        }


def _subject(cloud: CloudIndex, item: Item) -> Subject:
    if isinstance(item, Finding):
        machines = item.nodes or frozenset(filter(None, [item.provider]))
        return Subject(item.code, machines, item.projects, item.aggregate)
    machines = frozenset(filter(None, [item.node]))
    if item.kind is Kind.HOST:
        machines = cloud.nodes_of(cloud.providers_on[item.item])
    elif item.kind is Kind.MEMBER:
        machines = machines or frozenset([item.target])
    projects = Crowd(filter(None, [item.project]))
    aggregate = cloud.by_name.get(item.aggregate or '')
    if aggregate and machines and not projects:
        tenants = cloud.tenants(aggregate, loosely=True)
        projects = Crowd(tenants, but=item.claimants)
    return Subject(item.finding, machines, projects, item.aggregate)
