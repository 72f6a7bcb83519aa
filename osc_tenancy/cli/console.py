"""The terminal or cron job that a command talks to.

Owners and names are other people's text, so everything is escaped on its way
out, as the output format needs.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
import contextlib
import functools
import io
import re
import shutil
import textwrap
from typing import Any, TextIO

from cliff.formatters.table import TableFormatter

from osc_tenancy import errors
from osc_tenancy.cli.report import Report, Structured, Table

# With their full-width forms, which East Asian locales take for the same.
_FORMULA_SIGNS = '-=+@\uff0d\uff1d\uff0b\uff20'


class Console:
    def __init__(
        self,
        args: argparse.Namespace,
        streams: Sequence[TextIO],
        command_line: Callable[[str], str],
    ) -> None:
        self._args = args
        self._stdin, self._stdout, self._stderr = streams
        if isinstance(self._stdout, io.TextIOWrapper):
            # Containers often set PYTHONUNBUFFERED, under which a large JSON
            # list would take millions of system calls.
            self._stdout.reconfigure(write_through=False)
        self._format: str = getattr(args, 'formatter', 'table')
        self._columns: list[str] = getattr(args, 'columns', [])
        self._sort_columns: list[str] = getattr(args, 'sort_columns', [])
        #: Returns another of our commands, with this one's cloud and settings.
        self.command_line = command_line

    @property
    def compact(self) -> bool:
        """Is this the default table, which has few columns so as to fit?"""
        chosen = self._columns or self._sort_columns
        return self._format == 'table' and not chosen

    @property
    def digests(self) -> bool:
        """Is this the default table, and may it group and shorten?"""
        return self.compact and not getattr(self._args, 'long', False)

    @property
    def lists_all(self) -> bool:
        return getattr(self._args, 'long', False) or self._format != 'table'

    @property
    def on_terminal(self) -> bool:
        return self._stdout.isatty()

    @property
    def can_ask(self) -> bool:
        return self._stdin.isatty()

    def require_columns(self, known: Sequence[str]) -> None:
        """Refuse a bad -c now. cliff would refuse it only after the writes."""

        def spelling(title: str) -> str:
            return title.strip().lower().replace(' ', '_')

        wanted = set(map(spelling, self._columns))
        if wanted and wanted.isdisjoint(map(spelling, known)):
            raise errors.TenancyError(
                f'No column is called {" or ".join(self._columns)}. The '
                f'columns are: {", ".join(known)}.'
            )

    def agrees(
        self, table: Table, lines: Sequence[str], question: str
    ) -> bool:
        columns, rows = self.cells(table)
        TableFormatter().emit_list(columns, rows, self._stderr, self._args)
        for line in lines:
            self.say(line)
        print(f'{question} [y/N] ', end='', file=self._stderr, flush=True)
        return self._stdin.readline().strip().lower() in ('y', 'yes')

    @contextlib.contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], object]]:
        if not self._stderr.isatty():
            yield lambda done: None
            return
        import tqdm  # It is slow to import, and cron has no use for it.

        with tqdm.tqdm(
            total=total, unit='change', file=self._stderr, leave=False
        ) as bar:
            yield bar.update

    def prints(self, table: Table) -> bool:
        """For an empty table cliff prints a newline, which cron would mail."""
        return bool(
            table.rows
            or self._format != 'table'
            or getattr(self._args, 'print_empty', False)
        )

    def cells(self, table: Table) -> tuple[Sequence[str], Iterable[list[Any]]]:
        rows = self._escaped(table)
        # If a column cannot be sorted, cliff goes on with the rows it was
        # given, and an iterator would be used up by then.
        return table.columns, [*rows] if self._sort_columns else rows

    def summarise(self, report: Report) -> None:
        self._stdout.flush()
        if report.newsworthy or self.on_terminal or self._stderr.isatty():
            for line in report.summary:
                self.say(line)

    def say_on_a_terminal(self, line: str) -> None:
        """Say what is not worth a mail from cron."""
        if self._stderr.isatty():
            self.say(line)

    def say(self, line: str) -> None:
        line = _printable(line)
        # A command must stay on one line, to be copied.
        if self._stderr.isatty() and 'openstack ' not in line:
            line = textwrap.fill(
                line,
                shutil.get_terminal_size().columns,
                break_long_words=False,
                break_on_hyphens=False,
            )
        print(line, file=self._stderr, flush=True)

    def _escaped(self, table: Table) -> Iterator[list[Any]]:
        # Most cells are the same as the one above, which is escaped already.
        above: Sequence[object] = [object()] * len(table.columns)
        done = [*above]
        for row in table.rows:
            done = [
                escaped if cell is last else self._cell(cell)
                for cell, last, escaped in zip(row, above, done, strict=True)
            ]
            above = row
            yield done

    def _cell(self, cell: object) -> object:
        if isinstance(cell, Structured):
            if self._format in ('json', 'yaml'):
                return cell.data
            cell = cell.text
        if isinstance(cell, list) and self._format not in ('json', 'yaml'):
            cell = tuple(cell)
        if isinstance(cell, tuple):
            bullet = '* ' if self._format == 'table' and len(cell) > 1 else ''
            cell = '\n'.join(bullet + _printable(line) for line in cell)
        elif not isinstance(cell, str):
            return '' if cell is None and self._format == 'table' else cell
        elif self._format not in ('json', 'yaml'):
            cell = _printable(cell)
        if self._format == 'csv':
            is_unquoted = getattr(self._args, 'quote_mode', None) == 'none'
            return _no_formula(cell, ';,' if is_unquoted else ';')
        if self._format == 'shell':
            # cliff escapes quotes, but not what a shell expands inside them.
            return re.sub(r'[$`\\]', r'\\\g<0>', cell)
        return cell


@functools.lru_cache(maxsize=1024)  # Most cells repeat from row to row.
def _no_formula(cell: str, separators: str) -> str:
    """Put a ' wherever a spreadsheet could find the start of a formula.

    One that is set to another separator than the comma ignores our quotes. It
    then starts a new cell at each of its separators, and at each new line.
    """
    pattern = rf'(^|[{separators}\n])(?=[\s"\\]*[{_FORMULA_SIGNS}])'
    return re.sub(pattern, r"\1'", cell)


def _printable(text: str) -> str:
    """Spell out the control characters that a terminal would act on."""
    if text.isprintable():
        return text
    return ''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
