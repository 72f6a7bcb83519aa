"""Past runs as rows. The column titles are part of the API."""

from collections.abc import Sequence
import sys
from typing import NamedTuple

from osc_tenancy.cli import digest
from osc_tenancy.cli.report import Cell, LazyRows
from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.history import Account, Machine, Share
from osc_tenancy.core.state import labels
from osc_tenancy.files.past_runs import Past, Result

_COUNTS = {
    'Own Gained': Shift.OWN_GAINED,
    'Own Lost': Shift.OWN_LOST,
    'Shared Gained': Shift.SHARED_GAINED,
    'Shared Lost': Shift.SHARED_LOST,
    'Foreign Gained': Shift.LEAK_OPENED,
    'Foreign Lost': Shift.LEAK_CLOSED,
}
SHORT_COLUMNS = 'Run', 'Effect'
COLUMNS = (
    *('Time', 'User', 'User Name', 'Origin', 'Command', 'Reason'),
    *('Findings', 'Result', 'Changes', 'Settings'),
    *('Node', 'Node Name', 'Owner', 'Owner Name', 'Lessee', 'Lessee Name'),
    *('Project', 'Project Name', 'Effect', *_COUNTS),
    *('Cloud', 'Request ID', 'Journal'),
)
_FEW = 3
_MOST_LINES = 10


class View(NamedTuple):
    """What a run meant on one machine or, with None, on all."""

    machine: str | None
    shares: list[Share]


def full(past: Past, views: list[View]) -> LazyRows:
    """Return a row for each project of each view."""
    return LazyRows.joined([_rows(past, view) for view in views])


def _rows(past: Past, view: View) -> LazyRows:
    """Keep what the rows share once, and put each together as it is printed.

    A year of runs can have millions of rows.
    """
    account, user, uuid = past.account, past.user, view.machine
    names = account.projects
    run = (
        past.started_at.isoformat(),
        *((user.id, user.name) if user else (None, None)),
        *(past.intent.origin, past.intent.command, past.intent.reason),
        ' '.join(account.findings) or None,
        past.result.value,
        account.changes,
    )
    machine = account.machines[uuid] if uuid else Machine()
    owner, lessee = machine.owner, machine.lessee
    node = (
        *(uuid, machine.name),
        *(owner, names.get(owner or '')),
        *(lessee, names.get(lessee or '')),
    )
    source = past.cloud, past.request_id, str(past.path)

    def ending(share: Share) -> tuple[Cell, ...]:
        effect = _effect(account, share, uuid) or None
        counts = (share.shifts.get(shift, 0) for shift in _COUNTS.values())
        return effect, *counts, *source

    endings: dict[str, tuple[Cell, ...]] = {}
    for share in view.shares:
        endings |= dict.fromkeys(share.projects, ending(share))
    # Every journal has its own copy of each ID and name.
    ids = [*map(sys.intern, sorted(endings))]
    called = [name and sys.intern(name) for name in map(names.get, ids)]
    start = *run, None, *node
    each = zip(ids, called, [*map(endings.__getitem__, ids)], strict=True)
    rows = LazyRows(
        len(ids),
        ((*start, project, name, *end) for project, name, end in each),
    )
    # Settings get a row of their own, not one for each project.
    settings = '; '.join(account.settings) or None
    if ids and not settings:
        return rows
    first = *run, settings, *node, None, None, *ending(Share([], {}, []))
    return LazyRows.joined([[first], rows])


def short(past: Past, views: list[View], shortens: bool) -> Sequence[Cell]:
    """Give a run one row, in which projects that fared alike share a line."""
    account, intent = past.account, past.intent
    who = [
        intent.command or 'a run',
        f'by {past.user.name}' if past.user else None,
        intent.origin and f'from {intent.origin}',
    ]
    run = [
        f'{past.started_at:%Y-%m-%d %H:%M:%S %Z}',
        ' '.join(filter(None, who)),
    ]
    if intent.reason:
        run.append(f'reason: {intent.reason}')
    elif found := account.findings:
        few = found[: _FEW if shortens else None]
        run.append(f'repairs {labels.listed(few, len(found))}')
    if past.result is not Result.APPLIED:
        run.append(f'result: {past.result}')
    lines = [line for v in views for line in _lines(account, v, shortens)]
    lines += _first_lines([*account.settings], shortens)
    return tuple(run), tuple(lines) or labels.counted(
        account.changes, 'change'
    )


def _first_lines(lines: list[str], shortens: bool) -> list[str]:
    if not shortens or len(lines) <= _MOST_LINES:
        return lines
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f'and {more:,} more; --long gives each']


def _lines(account: Account, view: View, shortens: bool) -> list[str]:
    alike: dict[str, list[str]] = {}
    for share in view.shares:
        if effect := _effect(account, share, view.machine):
            alike.setdefault(effect, []).extend(share.projects)
    lines = []
    for effect, ids in alike.items():
        names = sorted(_project(account, each) for each in ids)
        who = labels.listed(names[: _FEW if shortens else None], len(ids))
        lines.append(f'{who}{": each" if len(ids) > 1 else ""} {effect}')
    lines.sort(key=lambda line: (' GAIN' not in line, line))
    lines = _first_lines(lines, shortens)
    if view.machine and view.machine not in account.claimants:
        lines.insert(0, _holders(account, view.machine))
    return lines


def _holders(account: Account, uuid: str) -> str:
    machine = account.machines[uuid]
    holders = [
        f'{verb} {_project(account, project)}'
        for verb, project in (
            ('owned by', machine.owner),
            ('leased to', machine.lessee),
        )
        if project
    ]
    held = ' and '.join(holders) or 'held by nobody'
    return f'{_machine(account, uuid)} is then {held}'


def _effect(account: Account, share: Share, machine: str | None) -> str:
    nodes: dict[str, list[str]] = {}
    for moved in share.moved:
        verb = 'becomes' if moved.new in share.projects else 'is no longer'
        nodes.setdefault(f'{verb} the {moved.field} of', []).append(moved.node)
    claimants = account.claimants.get(machine or '', frozenset())
    if machine and not claimants.isdisjoint(share.projects):
        nodes['owns or leases'] = [machine]
    parts = []
    for words, uuids in nodes.items():
        few = (_machine(account, uuid) for uuid in uuids[:_FEW])
        parts.append(f'{words} {labels.listed(few, len(uuids))}')
    return '; '.join([*parts, *digest.gains_and_losses(share.shifts)])


def _project(account: Account, project: str) -> str:
    return labels.with_id(account.projects.get(project), project)


def _machine(account: Account, uuid: str) -> str:
    return labels.with_id(account.machines[uuid].name, uuid)
