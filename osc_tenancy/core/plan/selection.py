"""The part of the cloud that a run is about: narrowing and ignore rules.

The whole cloud is always judged. These only choose among the results, and
know nothing of safety: whatever they choose still has to pass the gate.
"""

from collections.abc import Collection, Iterable, Iterator
import functools
import shlex
from typing import NamedTuple, override

from osc_tenancy import flags
from osc_tenancy.core.findings.catalogue import Basis, Code, Finding
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import lookup, stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.snapshot import Value


class Selection(Value, frozen=True):
    """Names or IDs, as the operator gave them."""

    nodes: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    ignore_codes: tuple[str, ...] = ()
    ignore_nodes: tuple[str, ...] = ()
    ignore_projects: tuple[str, ...] = ()
    ignore_aggregates: tuple[str, ...] = ()
    ignore_domains: tuple[str, ...] = ()
    ignore_instances: tuple[str, ...] = ()
    # The domain of the projects that are given by name.
    project_domain: str | None = None


class Rule(NamedTuple):
    kind: str
    text: str

    @override
    def __str__(self) -> str:
        return f'--ignore-{self.kind} {shlex.quote(self.text)}'


class _Subject(NamedTuple):
    """What a finding or a change is about."""

    code: Code | None
    # Nodes, or a provider that has none.
    machines: Collection[str]
    projects: Collection[str]
    aggregate: str | None
    aggregate_name: str | None


class _Subjects:
    def __init__(self, cloud: CloudIndex) -> None:
        self._cloud = cloud
        self._tenants = functools.cache(
            lambda uuid: cloud.numbering.set_of(
                cloud.tenants(cloud.aggregates[uuid], loosely=True)
            )
        )

    def of(self, item: Finding | Change) -> _Subject:
        if isinstance(item, Change):
            return self._of_change(item)
        aggregate = item.aggregate
        return _Subject(
            item.code,
            item.nodes or ([item.provider] if item.provider else []),
            item.projects,
            aggregate.uuid if aggregate else None,
            aggregate.name if aggregate else None,
        )

    def _of_change(self, change: Change) -> _Subject:
        cloud, numbering = self._cloud, self._cloud.numbering
        machines = [change.machine] if change.machine else []
        if change.kind is Kind.HOST:
            machines = [*map(cloud.machine, cloud.providers_on[change.item])]
        projects: Collection[str] = [change.project] if change.project else []
        if machines and not projects and change.aggregate in cloud.aggregates:
            # It concerns those who get or lose the machine by this aggregate.
            claimants = numbering.set_of(change.claimants)
            others = self._tenants(change.aggregate) & ~claimants
            projects = numbering.ids(others)
        return _Subject(
            change.finding,
            machines,
            projects,
            change.aggregate,
            change.aggregate_name,
        )


class Narrowing:
    def __init__(self, ownership: Ownership, selection: Selection) -> None:
        cloud, self._claimants = ownership.cloud, ownership.claimants
        self._subjects, names = (
            _Subjects(cloud),
            lookup.Lookup(cloud.snapshot, selection.project_domain),
        )
        self.machines = {
            lookup.one('node', text, names.machines(text))
            for text in selection.nodes
        }
        self.projects = {names.holder(text) for text in selection.projects}
        # A key or an aggregate names no node. It concerns one if it is about
        # the node's owner or lessee, or if the node or its host is in it.
        self._their_projects = {
            project
            for machine in self.machines
            for project in self._claimants.get(machine, ())
        }
        self._their_aggregates = {
            aggregate.uuid
            for machine in self.machines
            for provider in cloud.providers_of_machine(machine)
            for aggregate in (
                *cloud.aggregates_of(provider),
                *cloud.aggregates_with.get(provider.host or '', ()),
            )
            if aggregate is not cloud.pool
        }

    def includes(self, item: Finding | Change) -> bool:
        if not (self.machines or self.projects):
            return True
        subject = self._subjects.of(item)
        is_of_all = subject.code and subject.code.basis in (
            Basis.SCHEDULER,
            Basis.POLICY,
        )
        return is_of_all or (
            self._about_machines(subject) and self._about_projects(subject)
        )

    def _about_machines(self, subject: _Subject) -> bool:
        if not self.machines:
            return True
        if subject.machines:
            return not self.machines.isdisjoint(subject.machines)
        return subject.aggregate in self._their_aggregates or any(
            project in subject.projects for project in self._their_projects
        )

    def _about_projects(self, subject: _Subject) -> bool:
        return not self.projects or any(
            project in subject.projects
            or any(
                project in self._claimants.get(machine, ())
                for machine in subject.machines
            )
            for project in self.projects
        )


def subjects(kind: str, text: str, names: lookup.Lookup) -> list[str]:
    """Return the IDs that an ignore rule of this kind could mean."""
    match kind:
        case 'code':
            return [text]
        case 'instance':
            return [text.lower()]
        case 'node':
            return names.machines(text)
        case 'project':
            return names.holders(text)
        case 'domain':
            return names.domains(text)
    return names.aggregates(text)


class IgnoreRules:
    """The rules that the cloud stores, and those that this run adds."""

    def __init__(self, ownership: Ownership, selection: Selection) -> None:
        cloud, self._claimants = ownership.cloud, ownership.claimants
        self._subjects = _Subjects(cloud)
        names = lookup.Lookup(cloud.snapshot, selection.project_domain)
        kept = stored.values(cloud.snapshot.aggregates)
        meanings: dict[Rule, str] = {}
        for flag in flags.IGNORING:
            kind = flag.name.removeprefix('ignore-')
            for text in getattr(selection, f'{flag.key}s'):
                # A rule may outlive its subject, but must not be ambiguous.
                found = subjects(kind, text, names) or [text]
                meanings[Rule(kind, text)] = lookup.one(kind, text, found)
            # A stored rule has an ID, which must never be taken for a name.
            meanings |= {Rule(kind, t): t for t in kept.get(flag.name, ())}
        #: By kind and ID: the rules as they were given.
        self._rules: dict[tuple[str, str | None], list[Rule]] = {}
        for rule, meant in meanings.items():
            self._rules.setdefault((rule.kind, meant), []).append(rule)
        self._of_real_domains = [
            rule
            for rule in meanings
            if rule.kind == 'domain' and names.domains(rule.text)
        ]
        for project in cloud.projects.values():
            if rules := self._for('domain', project.domain):
                key = 'project', project.id
                self._rules.setdefault(key, []).extend(rules)
        #: The projects that a rule names, by themselves or by their domain.
        self.projects = ownership.cloud.numbering.set_of(
            meant for kind, meant in self._rules if kind == 'project' and meant
        )

    def covering(self, item: Finding | Change) -> list[Rule]:
        """Return the rules that cover all that this is about."""
        if not self._rules:
            return []
        subject = self._subjects.of(item)
        found = [
            *self._for('code', subject.code),
            *self._for(
                'instance',
                item.instance if isinstance(item, Finding) else None,
            ),
            *self._for('aggregate', subject.aggregate),
            *self._for('aggregate', subject.aggregate_name),
        ]
        if all(map(self._for_machine, subject.machines)):
            for machine in subject.machines:
                found += self._for_machine(machine)
        if all(self._for('project', each) for each in subject.projects):
            for project in subject.projects:
                found += self._for('project', project)
        return found

    def unused(self, used: Iterable[Rule]) -> Iterator[Finding]:
        if self._for('code', Code.IGNORE_UNUSED):
            return
        given = {rule for rules in self._rules.values() for rule in rules}
        # A domain such as Heat's often has no project for a while.
        for kind, text in given.difference(used, self._of_real_domains):
            yield Finding(
                Code.IGNORE_UNUSED,
                f'The rule to ignore {kind} {text!r} matches nothing.',
                'Correct it or remove it.',
            )

    def _for(self, kind: str, meant: str | None) -> list[Rule]:
        return self._rules.get((kind, meant), [])

    def _for_machine(self, machine: str) -> list[Rule]:
        return self._for('node', machine) + [
            rule
            for project in self._claimants.get(machine, ())
            for rule in self._for('project', project)
        ]
