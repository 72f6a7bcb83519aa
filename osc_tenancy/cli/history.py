"""``tenancy history``. It reads only the journals, so it needs no login."""

from collections.abc import Iterator, Sequence
import datetime
import pathlib
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.cli import history_rows
from osc_tenancy.cli.history_rows import View
from osc_tenancy.cli.report import LazyRows, Report, Rows, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.core import exit_codes, history
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.evidence import UUID
from osc_tenancy.files import journal_folder, past_runs
from osc_tenancy.files.past_runs import Past


class _Asked(NamedTuple):
    """UUIDs and IDs. If there are none, all are meant."""

    machines: set[str]
    projects: set[str]


def run_history(run: Invocation, given: Sequence[str]) -> Report:
    options, console = run.options, run.console
    since, until = options.period
    folder = journal_folder.find(options.writing.journal_dir)
    places = [journal_folder.find(each) for each in given] or [folder]
    # Nothing makes the default directory until a command is about to write.
    may_be_missing = not (given or options.writing.journal_dir)
    paths, problems = _journals(places, may_be_missing)
    asked, unknown = _look_up(
        paths, options.typed.get('node', ()), options.typed.get('project', ())
    )

    def is_in_period(moment: datetime.datetime) -> bool:
        return (since or moment) <= moment and not (until and moment >= until)

    found: list[tuple[datetime.datetime, Rows]] = []
    clouds = set()
    for path in paths:
        try:
            past = past_runs.recall(path, is_in_period)
        except errors.TenancyError as error:
            problems.append(str(error))
            continue
        # Only its rows are kept, since an account may name the whole fleet.
        if past and (views := [*_views(past, asked)]):
            clouds.add(past.cloud)
            rows = (
                [history_rows.short(past, views, console.digests)]
                if console.compact
                else history_rows.full(past, views)
            )
            found.append((past.started_at, rows))
    found.sort(key=lambda each: each[0])

    summary = [
        f'{labels.counted(found, "run")}, of '
        f'{labels.counted(paths, "journal")} in '
        f'{labels.listed(map(str, places[:1]), len(places))}.',
        *([] if found else unknown),
        *problems,
    ]
    if len(clouds) > 1 and console.compact:
        summary.append(
            f'These runs were on {len(clouds)} clouds or regions; the column '
            'Cloud tells them apart.'
        )
    if problems:
        summary.append('So this history may lack some runs.')
    return Report(
        Table(
            history_rows.SHORT_COLUMNS
            if console.compact
            else history_rows.COLUMNS,
            LazyRows.joined([rows for _, rows in found]),
        ),
        summary,
        exit_codes.ERROR if problems else exit_codes.CLEAN,
    )


def _journals(
    places: list[pathlib.Path], may_be_missing: bool
) -> tuple[list[pathlib.Path], list[str]]:
    """Return each journal once, and why any directory cannot be listed."""
    paths, problems = [], []
    for place in map(pathlib.Path.absolute, places):
        try:
            paths += journal_folder.journals_in(place)
        except NotADirectoryError:
            paths.append(place)
        except OSError as error:
            if not (may_be_missing and isinstance(error, FileNotFoundError)):
                problems.append(f'Cannot read {place}: {error.strerror}.')
    return list(dict.fromkeys(paths)), problems


def _look_up(
    paths: list[pathlib.Path], nodes: Sequence[str], projects: Sequence[str]
) -> tuple[_Asked, list[str]]:
    """Find all that ever had these names, and say which nothing had.

    Going by ID from then on finds a node's runs under its other names too.
    """
    uuids = {each.lower() for each in nodes if UUID.fullmatch(each.lower())}
    nodes = [each for each in nodes if each.lower() not in uuids]
    asked = _Asked({*nodes, *uuids}, {*projects})
    unknown = {'node': {*nodes}, 'project': {*projects}}
    for account in past_runs.accounts_naming(paths, [*nodes, *projects]):
        names = {u: m.name for u, m in account.machines.items() if nodes}
        for noun, texts, found, known in (
            ('node', nodes, asked.machines, names),
            ('project', projects, asked.projects, account.projects),
        ):
            for each, name in known.items() if texts else ():
                if name in texts or each in texts:
                    found.add(each)
                    unknown[noun] -= {name, each}
    return asked, [
        f'No journal has a {noun} named {text!r}. If it has been renamed, '
        'give its ID.'
        for noun, texts in unknown.items()
        for text in sorted(texts)
    ]


def _views(past: Past, asked: _Asked) -> Iterator[View]:
    """Yield the run as a whole, or else each machine that was asked about."""
    account = past.account
    machines: Sequence[str | None] = [None]
    if asked.machines:
        machines = sorted(asked.machines & account.machines.keys())
    for uuid in machines:
        shares = history.shares(
            account, {uuid} if uuid else (), asked.projects
        )
        if shares or not asked.projects:
            yield View(uuid, shares)
