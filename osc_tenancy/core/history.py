"""What a run meant for each project and machine, for ``tenancy history``.

A journal ends with this account, so that a year of runs can be listed without
judging each again. For a journal that has none, it is worked out on reading.
"""

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from osc_tenancy.core import undo
from osc_tenancy.core.access import effects
from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.grouping import grouped
from osc_tenancy.core.handover import granted_to
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet, union
from osc_tenancy.core.state.snapshot import Value


class Machine(Value, frozen=True):
    """A node or a VM host, as the run left it."""

    name: str | None = None
    owner: str | None = None
    lessee: str | None = None


class Moved(Value, frozen=True):
    """A node's owner or lessee that the run replaced."""

    node: str
    field: str
    old: str | None
    new: str | None


class Shifted(Value, frozen=True):
    """A shift of verdicts, with all the projects and machines that had it.

    Most projects of a group have it on the same machines. So a group names
    either the projects that do or the few that do not, and an account does not
    grow as projects times nodes.
    """

    class Group(Value, frozen=True):
        machines: tuple[str, ...]
        #: If there are none, it is all of the shift's projects but ``but``.
        only: tuple[str, ...] = ()
        but: tuple[str, ...] = ()

    shift: Shift
    projects: tuple[str, ...]
    groups: tuple[Group, ...]

    def counts(self, machines: Collection[str]) -> dict[str, int]:
        """Count each project's machines: among these, if any are given."""
        sizes = [
            sum(map(machines.__contains__, group.machines))
            if machines
            else len(group.machines)
            for group in self.groups
        ]
        sized = [*zip(self.groups, sizes, strict=True)]
        for_all = sum(size for group, size in sized if not group.only)
        counts = collections.Counter(dict.fromkeys(self.projects, for_all))
        for group, size in sized:
            for project in group.only:
                counts[project] += size
            for project in group.but:
                counts[project] -= size
        return {project: n for project, n in counts.items() if n}


class Account(Value, frozen=True):
    changes: int
    #: The codes of the findings that they repaired.
    findings: tuple[str, ...] = ()
    #: Each stored setting that it changed, in words.
    settings: tuple[str, ...] = ()
    #: By ID: the name of each project that this mentions, where it is known.
    projects: dict[str, str] = msgspec.field(default_factory=dict)
    #: By UUID: those that were written to, or whose verdicts changed.
    machines: dict[str, Machine] = msgspec.field(default_factory=dict)
    #: The projects that a change was made for, with an effect or not.
    named: tuple[str, ...] = ()
    moved: tuple[Moved, ...] = ()
    shifted: tuple[Shifted, ...] = ()
    #: By node: its owner and lessee, if the journal does not tell them apart.
    claimants: dict[str, frozenset[str]] = msgspec.field(default_factory=dict)


class Share(NamedTuple):
    """What a run meant for each of some projects."""

    #: In order. One that holds or held any of the nodes has its share alone.
    projects: list[str]
    #: On how many machines each had each shift.
    shifts: dict[Shift, int]
    moved: list[Moved]


def of_run(verdicts: Verdicts, made: Sequence[Change]) -> Account:
    """``verdicts`` are those of the cloud before the changes were made."""
    cloud, shifted = verdicts.cloud, tuple(_shifts(verdicts, made))
    moved = tuple(
        Moved(c.target, c.item, c.old, c.new)
        for c in made
        if c.kind is Kind.HOLDER
    )
    uuids = {c.node for c in made if c.node}.union(
        (each.node for each in moved),
        (c.target for c in made if c.kind is Kind.MEMBER and not c.node),
        *(group.machines for each in shifted for group in each.groups),
    )
    machines = {uuid: _machine(cloud, uuid) for uuid in sorted(uuids)}
    for node, field, new in ((m.node, m.field, m.new) for m in moved):
        machines[node] = msgspec.structs.replace(
            machines[node], **{field: new}
        )
    bare = _of_changes(made)
    named = {c.value for c in made if c.is_setting} & cloud.projects.keys()
    named.update(bare.named)
    mentioned = named.union(
        (each.old or '' for each in moved),
        (h for m in machines.values() for h in (m.owner, m.lessee) if h),
        *(each.projects for each in shifted),
    )
    return msgspec.structs.replace(
        bare,
        projects={
            each: cloud.projects[each].name
            for each in sorted(mentioned & cloud.projects.keys())
        },
        machines=machines,
        named=tuple(sorted(named)),
        moved=moved,
        shifted=shifted,
    )


def of_record(record: undo.Record) -> Account:
    """Work out an account from what a journal says was written."""
    made = undo.net(record.written)
    if record.before:
        return of_run(
            Verdicts(CloudIndex(record.before), record.settings), made
        )
    # Format 1 has only the changes, each with whom its node was private to.
    claimants = {c.node: c.claimants for c in made if c.node}
    return msgspec.structs.replace(
        _of_changes(made),
        machines=dict.fromkeys(claimants, Machine()),
        claimants=claimants,
    )


def shares(
    account: Account, machines: Collection[str], projects: Collection[str] = ()
) -> list[Share]:
    """Group the projects that fared alike, as most do in a large cloud.

    If any machines or projects are given, the others are left out.
    """
    counts = {each.shift: each.counts(machines) for each in account.shifted}
    holders: dict[str, list[Moved]] = {}
    for each in account.moved:
        if not machines or each.node in machines:
            for project in filter(None, (each.old, each.new)):
                holders.setdefault(project, []).append(each)
    for uuid in machines:
        machine = account.machines[uuid]
        claimants = account.claimants.get(uuid, frozenset())
        for holder in machine.owner, machine.lessee, *claimants:
            if holder:
                holders.setdefault(holder, [])
    concerned = {*holders}.union(
        () if machines else account.named, *counts.values()
    )
    ids = sorted(concerned.intersection(projects) if projects else concerned)
    apart = [project if project in holders else '' for project in ids]
    numbers = [map(each.get, ids) for each in counts.values()]
    keys = dict(zip(ids, zip(apart, *numbers, strict=True), strict=True))
    return [
        Share(
            some,
            {
                s: each[some[0]]
                for s, each in counts.items()
                if some[0] in each
            },
            holders.get(some[0], []),
        )
        for some in grouped(ids, keys.get)
    ]


def _of_changes(made: Sequence[Change]) -> Account:
    return Account(
        len(made),
        tuple(sorted({str(c.finding) for c in made if c.finding})),
        tuple(sorted(_setting(c) for c in made if c.is_setting)),
        named=tuple(sorted({c.project for c in made if c.project})),
    )


def _setting(change: Change) -> str:
    name = stored.setting_of(change.item)
    if stored.says_empty(change.item):
        return f'{"store" if change.new else "remove"} an empty {name}'
    if change.old and change.new:
        return f'change {name} from {change.old} to {change.new}'
    return f'{"store" if change.new else "remove"} {name} {change.value}'


def _machine(cloud: CloudIndex, uuid: str) -> Machine:
    if node := cloud.nodes.get(uuid):
        return Machine(node.name, node.owner, granted_to(node, 'lessee'))
    provider = cloud.providers.get(uuid)
    return Machine(provider.name if provider else None)


def _shifts(verdicts: Verdicts, made: Sequence[Change]) -> Iterator[Shifted]:
    cloud = verdicts.cloud
    altering = [change for change in made if change.alters_reach]
    pairs = [(r, simulate.reach(r, altering)) for r in verdicts.reaches]
    found: dict[Shift, dict[ProjectSet, list[str]]] = {s: {} for s in Shift}
    for provider in cloud.providers.values() if altering else ():
        uuid = cloud.machine(provider)
        for shift, some in effects.in_any(verdicts, pairs, provider).items():
            found[shift].setdefault(some, []).append(uuid)
    for shift, machines in found.items():
        if machines:
            yield _shifted(cloud, shift, machines)


def _shifted(
    cloud: CloudIndex,
    shift: Shift,
    machines: Mapping[ProjectSet, Iterable[str]],
) -> Shifted:
    ids, everyone, groups = cloud.numbering.each, union(machines), []
    for some, uuids in machines.items():
        others = everyone & ~some
        only, but = NOBODY, others
        if some.bit_count() < others.bit_count():
            only, but = some, NOBODY
        groups.append(Shifted.Group((*uuids,), (*ids(only),), (*ids(but),)))
    return Shifted(shift, (*ids(everyone),), tuple(groups))
