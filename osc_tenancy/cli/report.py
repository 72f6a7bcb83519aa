"""What a command has to say."""

from collections.abc import Iterable, Iterator, Sequence
import dataclasses
import itertools
from typing import NamedTuple

from osc_tenancy.core import exit_codes
from osc_tenancy.core.audit import Monitored
from osc_tenancy.core.findings.catalogue import Finding
from osc_tenancy.core.plan.outcomes import Outcome


@dataclasses.dataclass(frozen=True)
class Structured:
    """Text for people, and the same as data for JSON and YAML."""

    text: str | tuple[str, ...] | None
    data: object


# A tuple is several lines of text. A list stays a list in JSON and YAML.
type Cell = str | int | bool | tuple[str, ...] | list[str] | Structured | None


@dataclasses.dataclass(frozen=True)
class LazyRows:
    """Rows that are made as they are printed, once, which spares memory."""

    count: int
    rows: Iterable[Sequence[Cell]]

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> LazyRows:
        return cls(sum(map(len, parts)), itertools.chain(*parts))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Sequence[Cell]]:
        return iter(self.rows)


type Rows = Sequence[Sequence[Cell]] | LazyRows


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Rows


class Report(NamedTuple):
    # None if there are no rows to print, not even an empty list.
    table: Table | None
    summary: Sequence[str] = ()
    exit_code: int = exit_codes.CLEAN
    # If False, the summary is printed only on a terminal, so cron mails none.
    newsworthy: bool = True
    # For the metrics. None means not known, which must not pass for zero.
    findings: list[Finding] | None = None
    repaired: list[Finding] | None = None
    outcomes: list[Outcome] | None = None
    monitored: Monitored | None = None
