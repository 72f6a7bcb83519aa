"""Run contenders side by side, and tabulate their medians."""

from collections import abc
import dataclasses
import statistics
import time
from typing import override

import prettytable

from osc_tenancy.cloud import node_list
from tools import sandbox
from tools.benchmark import measure

# A run that takes longer is steady enough not to be repeated.
_SHORT_SECONDS = 10


@dataclasses.dataclass(frozen=True)
class Race:
    title: str
    #: Times are compared with the first one's.
    contenders: abc.Sequence[measure.Contender]
    runs: int = 3
    #: Seconds that a proxy adds to each request.
    delay: float = 0
    #: Seconds that it adds to each page of Ironic's node list.
    page_delay: float = 0
    #: More URLs for that proxy to share requests with, by service type.
    second_workers: abc.Mapping[str, str] | None = None
    plotted: bool = False
    #: The column that the ratio compares.
    judged_by: str = measure.WALL
    #: A sandbox of its own, if the shared one will not do.
    box: sandbox.Sandbox | None = None


@dataclasses.dataclass(frozen=True)
class Result:
    race: Race
    medians: dict[str, measure.Figures]
    failures: dict[str, str]

    @override
    def __str__(self) -> str:
        lines = [self.race.title]
        if self.medians:
            lines.append(self._table())
        lines += [
            f'{name} FAILED: {why}' for name, why in self.failures.items()
        ]
        return '\n'.join(lines)

    def _table(self) -> str:
        rows = self.medians.values()
        # The fullest row goes first, to keep the columns in their order.
        fullest = sorted(rows, key=len, reverse=True)
        columns = list(dict.fromkeys(key for row in fullest for key in row))
        columns.remove(measure.WALL)
        baseline = self.medians.get(self.race.contenders[0].name)
        table = prettytable.PrettyTable(['', measure.WALL, 'ratio', *columns])
        table.align = 'r'
        table.align[''] = 'l'
        for name, row in self.medians.items():
            by = self.race.judged_by
            ratio = f'{row[by] / baseline[by]:.2f}x' if baseline else ''
            cells = [_cell(row.get(column)) for column in columns]
            table.add_row([name, _cell(row[measure.WALL]), ratio, *cells])
        return table.get_string()


def _cell(value: float | None) -> str:
    if value is None:
        return ''
    return f'{value:,}' if isinstance(value, int) else f'{value:.2f}'


def run(box: sandbox.Sandbox, race: Race) -> Result:
    box = race.box or box
    if not (race.delay or race.page_delay):
        return _run(box, race, None)

    def hold_pages(request: sandbox.Request) -> None:
        if (
            request.service == 'baremetal'
            and f'limit={node_list.PAGE}' in request.path
        ):
            time.sleep(race.page_delay)

    with sandbox.Proxy(
        box, race.delay, second_workers=race.second_workers
    ) as proxy:
        proxy.hook = hold_pages
        return _run(box, race, proxy)


def _run(
    box: sandbox.Sandbox, race: Race, proxy: sandbox.Proxy | None
) -> Result:
    samples: dict[str, list[measure.Figures]] = {}
    failures = {}
    pending = list(race.contenders)
    # They take turns, so that a slow spell of the machine hits them all.
    for _ in range(race.runs):
        for contender in list(pending):
            try:
                figures = measure.run(box, contender, proxy)
            except measure.RunFailed as error:
                failures[contender.name] = str(error)
                pending.remove(contender)
                continue
            samples.setdefault(contender.name, []).append(figures)
            if figures[measure.WALL] > _SHORT_SECONDS:
                pending.remove(contender)
    medians = {
        name: {
            column: statistics.median_low(run[column] for run in runs)
            for column in runs[0]
        }
        | {'runs': len(runs)}
        for name, runs in samples.items()
    }
    return Result(race, medians, failures)
