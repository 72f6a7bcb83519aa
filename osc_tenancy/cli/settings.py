"""``tenancy settings set``, ``unset`` and ``show``."""

from collections.abc import Callable
import dataclasses
import functools
from typing import override

from osc_tenancy import errors, flags
from osc_tenancy.cli import probe, summaries
from osc_tenancy.cli.criteria import Criteria, require_a_code
from osc_tenancy.cli.job import Job, Written
from osc_tenancy.cli.report import Cell, Report, Structured, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Reader, Wanted
from osc_tenancy.core import resetting
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.policy import unenforced
from osc_tenancy.core.plan import simulate
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.repairs import policy
from osc_tenancy.core.state import labels, layers, record, stored, witnesses
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot

_PROJECTS_TO_NAME = 20


def set_some(run: Invocation, append: bool) -> Report:
    # Only what was typed is stored, and nothing from clouds.yaml.
    typed = run.options.typed
    names = [name for name in typed if name in flags.STORED]
    if not names:
        raise errors.TenancyError('Give at least one setting to store.')
    for code in typed.get('ignore-code', ()):
        require_a_code(code)
    return _change(run, names, lambda s: resetting.to_set(typed, s, append))


def unset(run: Invocation, names: list[str] | None) -> Report:
    if not names:
        raise errors.TenancyError('Give at least one setting to remove.')
    return _change(run, names, lambda _: resetting.to_unset(names))


def show(run: Invocation) -> Report:
    options, connection, console = run
    snapshot = Reader(connection.services, Wanted(hosts=False)).some([])
    cloud, known = CloudIndex(snapshot), record.read(snapshot.aggregates)
    in_force = layers.in_force(
        snapshot, options.given, run.criteria().policy_in_nova_conf
    )
    fields: dict[str, Cell] = {}
    for name, (texts, source) in in_force.items():
        flag = flags.ALL[name]
        if not console.lists_all:
            fields[flag.key] = f'{labels.setting(cloud, texts)} ({source})'
        elif flag.repeatable:
            fields[flag.key] = list(texts)
        else:
            fields[flag.key] = min(texts, default=None)
    if console.lists_all:
        sources = {flags.ALL[n].key: s for n, (_, s) in in_force.items()}
        lines = tuple(f'{key}: {source}' for key, source in sources.items())
        fields['sources'] = Structured(lines, sources)
    seen, checked_at = known.probe, known.checked_at
    fields['probed_modes'] = probe.modes_cell(seen, console) if seen else None
    fields['probed_at'] = seen.at.isoformat() if seen else None
    fields['checked_at'] = checked_at.isoformat() if checked_at else None
    return Report(Table(tuple(fields), [tuple(fields.values())]))


def _change(
    run: Invocation, names: list[str], new: Callable[[Snapshot], flags.Values]
) -> Report:
    path, job = WritePath(run), _Resetting(run, names, new)
    return path.report(path.carry_out(job), job.warnings())


class _Resetting(Job):
    _preview: _Preview

    def __init__(
        self,
        run: Invocation,
        names: list[str],
        new: Callable[[Snapshot], flags.Values],
    ) -> None:
        super().__init__(run)
        options, self._new = run.options, new
        self._alters_reach = any(map(resetting.can_alter_reach, names))
        self._dedicated = options.typed.get('dedicated-aggregate', ())
        self._most = None if run.console.lists_all else _PROJECTS_TO_NAME
        # This compares two bare heals, which know only the stored policy.
        given: dict[str, tuple[str, ...]] = {'traits': ('off',)}
        if 'scheduler' in options.given and 'scheduler' not in names:
            given['scheduler'] = options.given['scheduler']
        self._criteria = Criteria(given, options.nova_files)

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        asked = self._criteria.wanted()(found)
        return asked._replace(dedicated=self._dedicated)

    @override
    def read(self) -> Snapshot:
        if self._alters_reach:
            return super().read()
        return Reader(self.connection.services, self.wanted).some([])

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        snapshot = stored.as_in_a_turn(snapshot)
        values = self._new(snapshot)
        changes = policy.for_operator(snapshot, values)
        before = self._criteria.audit(snapshot)
        after = self._criteria.audit(simulate.snapshot(snapshot, changes))
        self._preview = _Preview(values, before, after, self._most)
        return resetting.plan(before, after, changes, shown)

    @override
    def shortfalls(self, written: Written) -> list[str]:
        if not written.after:
            return []  # The plan itself is all that is left to do.
        now = stored.values(written.after.aggregates)
        asked = self._preview.values
        wrong = [n for n, new in asked.items() if now.get(n, ()) != new]
        return summaries.of_shortfalls(
            [f'--{name} is not stored as asked.' for name in wrong], written
        )

    @override
    def warnings(self) -> list[str]:
        return self._preview.lines


@dataclasses.dataclass(frozen=True)
class _Preview:
    """The old and new values, and their effect on each project, in words."""

    values: flags.Values
    before: Audit
    after: Audit
    #: How many projects to name. None is all.
    most: int | None

    @functools.cached_property
    def lines(self) -> list[str]:
        alters_reach = any(map(resetting.can_alter_reach, self.values))
        return [
            *map(self._old_and_new, self.values),
            *(self._differences() if alters_reach else ()),
            *(f.problem for f in unenforced(self.after.verdicts)),
        ]

    def _old_and_new(self, name: str) -> str:
        cloud, default = self.before.cloud, flags.DEFAULTS[name]
        old = labels.setting(
            cloud, layers.kept_in(cloud.snapshot).get(name, default)
        )
        if name in witnesses.lost(cloud.snapshot):
            old = 'a lost value'
        new = labels.setting(cloud, self.values[name] or default)
        return f'--{name}: from {old} to {new}.'

    def _differences(self) -> list[str]:
        cloud = self.before.cloud
        found = resetting.differences(self.before, self.after)
        lines = [
            f'  {labels.project(cloud, project)} '
            f'{"gains" if gains else "loses"} '
            + (f'{count:,} machines, such as ' if count > 1 else '')
            + labels.provider(cloud, example)
            for project, gains, count, example in found[: self.most]
        ]
        if more := len(found) - len(lines):
            lines.append(f'  ... and {more:,} more; --long gives each')
        if not lines:
            return ["That alters no project's reach."]
        return ['Once heal has run:', *lines]
