"""Find out in few requests which providers have which aggregates or traits.

A "key" here is an aggregate's UUID or a trait's name. Placement's provider
list does not include either, but it can be filtered to the providers that have
any of several keys. So lay the keys out in a square, and make one request for
each row and each column::

    A B C
    D E F    A provider that is listed for "D, E or F" and for "B, E or H",
    G H I    and for no other row or column, has exactly the key E.

For n keys that takes about 2 * sqrt(n) requests instead of n. A provider whose
keys cannot be deduced this way is read with a request of its own.
"""

import collections
from collections.abc import Iterator, Sequence
import itertools
import math
from typing import NamedTuple

from osc_tenancy.cloud import placement
from osc_tenancy.cloud.run import Run

# A grid has Placement list each provider twice. With fewer keys than this, the
# requests that it saves do not make up for that.
_FEWEST_KEYS = 16
# The most bytes of keys in one request. uWSGI is the strictest front end: it
# holds the query twice, and all the headers, in 4,096 bytes. This leaves 1,600
# for a long token and for the headers that proxies add.
_LONGEST_QUERY = 1200
_SEPARATOR = len('%2C')

type KeysByProvider = dict[str, set[str]]


class _Match(NamedTuple):
    """Placement listed a provider as having at least one of these keys."""

    keys: frozenset[str]
    generation: int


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
        for batch in _grids(keys):
            if len(batch) < _FEWEST_KEYS or not self._add_by_grid(batch):
                self.add_each(batch)

    def _add_by_grid(self, keys: Sequence[str]) -> bool:
        """Return False, having added nothing, if ``add_each`` is cheaper."""
        side = math.ceil(math.sqrt(len(keys)))
        rows = self._matches([*itertools.batched(keys, side)])
        # Each provider in several rows may need a request of its own. If they
        # outnumber the keys, a request for each key is the cheaper way.
        in_several = [uuid for uuid in rows if len(rows[uuid]) > 1]
        if len(in_several) > len(keys):
            return False
        columns = self._matches([keys[i::side] for i in range(side)])

        ambiguous = []
        for uuid in rows.keys() | columns.keys():
            if deduced := _deduce(rows.get(uuid, []), columns.get(uuid, [])):
                self.found[uuid] |= deduced
            else:
                ambiguous.append(uuid)
        for uuid, its_keys in zip(
            ambiguous, self._run.map(self._read, ambiguous), strict=True
        ):
            self.found[uuid] |= its_keys.intersection(keys)
        return True

    def _matches(self, groups: list[Sequence[str]]) -> dict[str, list[_Match]]:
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


def _grids(keys: Sequence[str]) -> Iterator[Sequence[str]]:
    """Split keys into squares whose every line fits in one request."""
    # A grid's longest key limits its side. Sorting by length keeps a few long
    # keys from making every grid small.
    rest = sorted(keys, key=len, reverse=True)
    while rest:
        side = _LONGEST_QUERY // (len(rest[0]) + _SEPARATOR)
        yield rest[: side**2]
        del rest[: side**2]


def _deduce(rows: list[_Match], columns: list[_Match]) -> set[str]:
    """Return a provider's keys, or nothing if its matches leave a doubt."""
    # The provider changed between two requests, so the replies may disagree.
    if len({match.generation for match in rows + columns}) > 1:
        return set()
    # Two rows and two columns cross at four keys, and it may have only two.
    if len(rows) > 1 and len(columns) > 1:
        return set()
    return {
        key
        for row in rows
        for column in columns
        for key in row.keys & column.keys
    }
