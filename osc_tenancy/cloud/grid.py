"""Which providers have which aggregates or traits, in few requests.

Placement lists the providers of any of several keys, but not the keys of
several providers. Laid out in a grid, n keys take a request for each row and
each column, 2 * sqrt(n) in all: a provider that shows in one row and one
column has the key where they cross.
"""

import collections
from collections.abc import Callable, Sequence
import math

from osc_tenancy.cloud import placement
from osc_tenancy.cloud.run import Run

# The grid lists each provider twice, which fewer keys do not repay.
_FEWEST_KEYS = 16
# Keeps a URL under 3 KB.
_LONGEST_SIDE = 50

KeysByProvider = dict[str, set[str]]


class Index:
    def __init__(
        self,
        run: Run,
        service: placement.Placement,
        attribute: placement.Attribute,
    ) -> None:
        self._run = run
        self._having_any: Callable[[Sequence[str]], list[placement.Row]] = (
            lambda keys: service.having_any(attribute, keys)
        )
        self._keys_of = lambda uuid: (
            service.read(uuid, attribute) or frozenset()
        )
        self.found: KeysByProvider = collections.defaultdict(set)

    def add_each(self, keys: Sequence[str]) -> None:
        """Look up keys one by one."""
        listed = self._sightings([[key] for key in keys])
        for uuid, sightings in listed.items():
            self.found[uuid].update(
                keys[position] for position, _ in sightings
            )

    def add_sparse(self, keys: Sequence[str]) -> None:
        """Look up keys of which few providers have more than one."""
        block = _LONGEST_SIDE**2
        for start in range(0, len(keys), block):
            some = keys[start : start + block]
            if len(some) < _FEWEST_KEYS or not self._add_by_grid(some):
                self.add_each(some)

    def _add_by_grid(self, keys: Sequence[str]) -> bool:
        """Return False, having added nothing, if the grid would not pay."""
        side = math.isqrt(len(keys) - 1) + 1
        in_rows = self._sightings(
            [keys[i : i + side] for i in range(0, len(keys), side)]
        )
        if sum(len(seen) > 1 for seen in in_rows.values()) > len(keys):
            return False
        in_columns = self._sightings([keys[i::side] for i in range(side)])
        unclear = []
        for uuid in in_rows.keys() | in_columns.keys():
            rows, columns = in_rows.get(uuid, []), in_columns.get(uuid, [])
            # A provider that changed between two lists has two generations.
            generations = {generation for _, generation in rows + columns}
            if len(generations) == 1 and min(len(rows), len(columns)) == 1:
                self.found[uuid].update(
                    keys[row * side + column]
                    for row, _ in rows
                    for column, _ in columns
                )
            else:
                unclear.append(uuid)
        for uuid, all_keys in zip(
            unclear, self._run.map(self._keys_of, unclear), strict=True
        ):
            self.found[uuid].update(all_keys.intersection(keys))
        return True

    def _sightings(
        self, groups: list[Sequence[str]]
    ) -> dict[str, list[tuple[int, int]]]:
        """Return, by provider, each group that lists it and its generation."""
        sightings = collections.defaultdict(list)
        for position, rows in enumerate(
            self._run.map(self._having_any, groups)
        ):
            for row in rows:
                sightings[row.uuid].append((position, row.generation))
        return sightings
