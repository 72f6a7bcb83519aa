"""``settings set`` and ``unset``: the plan, and what it will do to whom."""

from typing import NamedTuple

from osc_tenancy import errors, flags
from osc_tenancy.core import heal
from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import selection, simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.state import layers, lookup, witnesses
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, Tally
from osc_tenancy.core.state.snapshot import Snapshot


class Difference(NamedTuple):
    """The machines that one project gains, or those that it loses."""

    project: str
    gains: bool
    machines: int
    #: One of their providers.
    example: str


def can_alter_reach(name: str) -> bool:
    return name in flags.POLICY or flags.ALL[name] in flags.IGNORING


def to_set(
    typed: flags.Values, snapshot: Snapshot, append: bool
) -> flags.Values:
    """Return what to store for the flags that were typed."""
    [domain] = typed.get('project-domain', [None])
    names, kept = lookup.Lookup(snapshot, domain), layers.kept_in(snapshot)
    lost, new = witnesses.lost(snapshot), {}
    for name, texts in layers.looked_up(typed, snapshot).items():
        if not (flag := flags.STORED.get(name)):
            continue
        old, values = kept.get(name, ()), set(texts)
        if flag in flags.IGNORING:
            values = {t if t in old else _id(flag, t, names) for t in texts}
        if append and flag.repeatable:
            if name in lost:
                raise errors.TenancyError(
                    f'The stored --{name} is lost, so there is nothing to '
                    'append to. Give the whole list, without --append.'
                )
            values.update(old)
        new[name] = tuple(sorted(values))
    _require_the_operators(CloudIndex(snapshot), new)
    return new


def to_unset(names: list[str]) -> flags.Values:
    """Policy gets its default, so that no old block can bring it back."""
    return {n: flags.DEFAULTS[n] if n in flags.POLICY else () for n in names}


def plan(
    before: Audit,
    after: Audit,
    changes: list[Change],
    shown: list[Change] | None,
) -> Plan:
    """Judge by the new settings, so that the journal remembers those."""
    judged = Verdicts(before.cloud, after.verdicts.settings)
    return Gate(judged, lambda _, harm: NOBODY).judge(changes, shown)


def differences(before: Audit, after: Audit) -> list[Difference]:
    """Compare the cloud as heal would leave it, under each of two settings."""
    old, new = _once_healed(before), _once_healed(after)
    numbering, found = before.cloud.numbering, []
    for gains, more, less in (True, new, old), (False, old, new):
        tally, seen = Tally(numbering), NOBODY
        examples: dict[str, str] = {}
        for provider in before.cloud.providers.values():
            if provider.kind == 'compute':
                projects = more.projects(provider) & ~less.projects(provider)
                tally.add(projects)
                for project in numbering.each(projects & ~seen):
                    examples[project] = provider.uuid
                seen |= projects
        found += [
            Difference(project, gains, count, examples[project])
            for project, count in sorted(tally.counts().items())
        ]
    return found


def _once_healed(audit: Audit) -> Reach:
    written = heal.plan(audit, max_revoke=100).ready
    return simulate.reach(audit.verdicts.reaches[0], written)


def _id(flag: flags.Flag, text: str, names: lookup.Lookup) -> str:
    kind = flag.name.removeprefix('ignore-')
    return lookup.one(kind, text, selection.subjects(kind, text, names))


def _require_the_operators(cloud: CloudIndex, new: flags.Values) -> None:
    ours = cloud.having_role(Role.POOL, Role.PROJECT, Role.CLOSED)
    for name, texts in new.items():
        for aggregate in ours if flags.ALL[name].takes.names else ():
            if aggregate.uuid in texts:
                raise errors.TenancyError(
                    f'--{name} takes an aggregate of yours, and heal made '
                    f'{aggregate.name}.'
                )
