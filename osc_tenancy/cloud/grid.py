"""Find out in few requests which providers have which aggregates or traits.

A "key" here is an aggregate's UUID or a trait's name. Placement's provider
list does not include either, but it can be filtered to the providers that have
any of several keys. So lay the keys out in a square, and make one request for
each row and each column::

    A B C
    D E F    A provider that is listed for "D, E or F" and for "B, E or H",
    G H I    and for no other row or column, has exactly the key E.

For n keys that takes about 2 * sqrt(n) requests instead of n. A leased node
has two keys. If those are A and E, its rows and columns would also fit B and
D, and a request for each diagonal tells which. A provider whose keys cannot be
deduced is read with a request of its own.
"""

import collections
from collections.abc import Iterable, Iterator, Sequence
import itertools
import logging
import math
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud import placement
from osc_tenancy.cloud.run import Run

LOG = logging.getLogger(__name__)

# A grid has Placement list each provider twice. With fewer keys than this, the
# requests that it saves do not make up for that.
_FEWEST_KEYS = 16
# The most bytes of keys in one request. uWSGI is the strictest front end: it
# holds the query twice, and all the headers, in 4,096 bytes. This leaves 1,600
# for a long token and for the headers that proxies add.
_SHORT_QUERY = 1200
# Apache and nginx take 8,190 bytes, and uWSGI is often set to take more. From
# this many keys, long queries save hundreds of requests, so they get a try.
_LONG_QUERY = 7000
_MANY_KEYS = 2000
# A request costs Placement about as much as listing this many providers.
_PROVIDERS_A_REQUEST = 200
_SEPARATOR = len('%2C')

type KeysByProvider = dict[str, set[str]]


class _Match(NamedTuple):
    """Placement listed a provider as having at least one of these keys."""

    keys: frozenset[str]
    generation: int


#: By provider: the rows that list it, or the columns, or the diagonals.
type _Pass = dict[str, list[_Match]]


class Index:
    """Collects in ``found`` which of the keys asked for each provider has."""

    def __init__(
        self,
        run: Run,
        service: placement.Placement,
        attribute: placement.Attribute,
    ) -> None:
        self._run = run
        self._placement = service
        self._attribute: placement.Attribute = attribute
        self.found: KeysByProvider = collections.defaultdict(set)

    def add_each(self, keys: Sequence[str]) -> None:
        """Look up keys with one request for each."""
        for uuid, matches in self._matches([[key] for key in keys]).items():
            for match in matches:
                self.found[uuid] |= match.keys

    def add_sparse(self, keys: Sequence[str]) -> None:
        """Look up keys by grid, expecting most providers to have at most one.

        The result is right even if they have more; it only costs requests.
        """
        if len(keys) >= _MANY_KEYS and self._placement.try_long_queries:
            try:
                # If it is too long, let one request fail, and not a volley.
                first, *_ = _grids(keys, _LONG_QUERY)
                self._matches([first[: _side(first)]])
                self._add_by_grids(keys, _LONG_QUERY)
            except errors.ServiceError as error:
                # Each front end refuses in its own way, and uWSGI just hangs
                # up. An error with another cause will come again.
                LOG.info('Asking Placement in shorter queries: %s', error)
                self._placement.try_long_queries = False
            else:
                return
        self._add_by_grids(keys, _SHORT_QUERY)

    def _add_by_grids(self, keys: Sequence[str], longest_query: int) -> None:
        for batch in _grids(keys, longest_query):
            if len(batch) < _FEWEST_KEYS or not self._add_by_grid(batch):
                self.add_each(batch)

    def _add_by_grid(self, keys: Sequence[str]) -> bool:
        """Return False, having added nothing, if ``add_each`` is cheaper."""
        side = _side(keys)
        rows = self._matches([*itertools.batched(keys, side)])
        # What all the columns cost, or all the diagonals, in requests.
        a_pass = side + sum(map(len, rows.values())) // _PROVIDERS_A_REQUEST
        in_two = sum(len(matches) == 2 for matches in rows.values())
        in_more = sum(len(matches) > 2 for matches in rows.values())
        if min(in_two, a_pass) + in_more + side > len(keys):
            return False
        passes = [rows, self._matches([keys[i::side] for i in range(side)])]
        ambiguous = self._add_deduced(set().union(*passes), passes)
        if len(ambiguous) > a_pass:
            passes.append(self._matches(_diagonals(keys, side)))
            ambiguous = self._add_deduced(ambiguous, passes)
        in_grid = frozenset(keys)
        for uuid, its_keys in zip(
            ambiguous, self._run.map(self._read, ambiguous), strict=True
        ):
            self.found[uuid] |= its_keys & in_grid
        return True

    def _add_deduced(
        self, providers: Iterable[str], passes: list[_Pass]
    ) -> list[str]:
        """Return the providers whose keys these passes leave in doubt."""
        ambiguous = []
        for uuid in providers:
            if deduced := _deduce([each.get(uuid, []) for each in passes]):
                self.found[uuid] |= deduced
            else:
                ambiguous.append(uuid)
        return ambiguous

    def _matches(self, groups: list[Sequence[str]]) -> _Pass:
        """Make a request for each group of keys, and sort out the replies."""
        replies = self._run.map(
            lambda keys: self._placement.having_any(self._attribute, keys),
            groups,
        )
        by_provider = collections.defaultdict(list)
        for group, providers in zip(groups, replies, strict=True):
            keys = frozenset(group)
            for provider in providers:
                by_provider[provider.uuid].append(
                    _Match(keys, provider.generation)
                )
        return by_provider

    def _read(self, uuid: str) -> frozenset[str]:
        """Return all of one provider's keys: none, if it has been deleted."""
        return self._placement.read(uuid, self._attribute) or frozenset()


def _grids(keys: Sequence[str], longest_query: int) -> Iterator[Sequence[str]]:
    """Split keys into squares whose every line fits in one request."""
    # A grid's longest key limits its side. Sorting by length keeps a few long
    # keys from making every grid small.
    rest = sorted(keys, key=len, reverse=True)
    while rest:
        side = longest_query // (len(rest[0]) + _SEPARATOR)
        yield rest[: side**2]
        del rest[: side**2]


def _side(keys: Sequence[str]) -> int:
    return math.ceil(math.sqrt(len(keys)))


def _diagonals(keys: Sequence[str], side: int) -> list[Sequence[str]]:
    """Return lines that cross each row and column once, by wrapping round."""
    lines = collections.defaultdict(list)
    for position, key in enumerate(keys):
        row, column = divmod(position, side)
        lines[(row + column) % side].append(key)
    return [*lines.values()]


def _deduce(passes: list[list[_Match]]) -> set[str]:
    """Return a provider's keys, or nothing if its matches leave a doubt."""
    matches = [match for each in passes for match in each]
    # The provider changed between two requests, so the replies may disagree.
    if len({match.generation for match in matches}) > 1:
        return set()
    # It can have a key only if every line through that key has listed it.
    rows, *others = passes
    possible = {key for row in rows for key in row.keys}
    for lines in others:
        possible = {key for line in lines for key in line.keys & possible}
    # It does have the key if nothing else explains why a line has listed it.
    reasons = [match.keys & possible for match in matches]
    certain = {key for keys in reasons if len(keys) == 1 for key in keys}
    return possible if all(reasons) and possible == certain else set()
