"""What a command has to say, and how it stays plain text on the way out."""

import argparse
from collections.abc import Sequence
import re
import shutil
import textwrap
from typing import Any, NamedTuple, TextIO

EXIT_CLEAN, EXIT_ERROR, EXIT_FINDINGS = 0, 1, 3

# A tuple is several lines in one cell.
Cell = str | int | bool | tuple[str, ...] | None


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


class Report(NamedTuple):
    # None if there are no rows to print, not even an empty list.
    table: Table | None
    summary: Sequence[str] = ()
    exit_code: int = EXIT_CLEAN
    # False lets cron stay silent.
    newsworthy: bool = True


class Output:
    def __init__(
        self, args: argparse.Namespace, stdout: TextIO, stderr: TextIO
    ) -> None:
        self._args, self._stdout, self.stderr = args, stdout, stderr
        self._format: str = getattr(args, 'formatter', 'table')

    @property
    def compact(self) -> bool:
        """Is this the default table, which has few columns so as to fit?"""
        args = self._args
        return self._format == 'table' and not (
            getattr(args, 'columns', None)
            or getattr(args, 'sort_columns', None)
        )

    @property
    def on_terminal(self) -> bool:
        return self._stdout.isatty()

    def omits(self, report: Report) -> bool:
        """cliff prints a newline for no rows, and cron would mail it."""
        if self._format != 'table' or not report.table:
            return not report.table
        return not (
            report.table.rows or getattr(self._args, 'print_empty', False)
        )

    def cells(self, report: Report) -> tuple[Sequence[str], list[list[Any]]]:
        columns, rows = report.table or ((), ())
        return columns, [list(map(self._cell, row)) for row in rows]

    def summarise(self, report: Report) -> None:
        if report.newsworthy or self.on_terminal or self.stderr.isatty():
            self._stdout.flush()
            for line in report.summary:
                self.say(line)

    def say(self, line: str) -> None:
        line = printable(line)
        # A command must stay on one line, to be copied.
        if self.stderr.isatty() and 'openstack ' not in line:
            line = textwrap.fill(
                line,
                shutil.get_terminal_size().columns,
                break_long_words=False,
                break_on_hyphens=False,
            )
        print(line, file=self.stderr, flush=True)

    def _cell(self, cell: Cell) -> object:
        if isinstance(cell, tuple):
            bullet = '* ' if self._format == 'table' and len(cell) > 1 else ''
            cell = '\n'.join(bullet + printable(line) for line in cell)
        elif not isinstance(cell, str):
            return '' if cell is None and self._format == 'table' else cell
        elif self._format not in ('json', 'yaml'):
            cell = printable(cell)
        if self._format == 'csv' and cell.lstrip().startswith(
            ('=', '+', '-', '@')
        ):
            return f"'{cell}"  # A spreadsheet would run it.
        if self._format == 'shell':
            return re.sub(r'[$`\\]', r'\\\g<0>', cell)  # cliff escapes quotes.
        return cell


def printable(text: str) -> str:
    """Spell out what a terminal would act on."""
    if text.isprintable():
        return text
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
