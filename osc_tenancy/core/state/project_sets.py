"""Sets of projects, held as integers with one bit for each project.

A verdict compares sets of thousands of projects for each of thousands of
nodes. Python's own sets would take gigabytes and minutes for that. With
bits, ``a | b`` is the union, ``a & b`` the intersection and ``a & ~b`` the
difference, each in about a microsecond, and the empty set is 0.

Such an integer can be as long as the cloud has projects, even if it holds only
one. So a set that is kept for each node or aggregate is kept as IDs, and gets
its bits each time that it is used.
"""

import collections
from collections.abc import Collection, Iterable, Iterator
import functools
import operator
from typing import override

type ProjectSet = int
NOBODY: ProjectSet = 0
#: A set in the form that takes less memory: IDs if it has few, and else bits.
type Packed = tuple[str, ...] | ProjectSet
# Up to this many IDs are quick to turn into bits one by one.
_FEW = 16


def union(sets: Iterable[ProjectSet]) -> ProjectSet:
    return functools.reduce(operator.or_, sets, NOBODY)


class Numbering:
    """Gives each of a cloud's projects its bit."""

    def __init__(self, ids: Iterable[str]) -> None:
        # The highest bit is the quickest to find, so it gets the first ID.
        self._ids = sorted(ids, reverse=True)
        self._positions = {each: n for n, each in enumerate(self._ids)}
        self.everyone: ProjectSet = (1 << len(self._ids)) - 1

    def set_of(self, ids: Iterable[str]) -> ProjectSet:
        """Return these as a set, without any ID that is no project's."""
        projects = NOBODY
        for each in ids:
            if each in self._positions:
                projects |= 1 << self._positions[each]
        return projects

    def pack(self, ids: Collection[str]) -> Packed:
        return tuple(ids) if len(ids) <= _FEW else self._set_of_many(ids)

    def unpack(self, packed: Packed) -> ProjectSet:
        return packed if isinstance(packed, int) else self.set_of(packed)

    def unpack_union(self, sets: Iterable[Packed]) -> ProjectSet:
        projects = NOBODY
        ids: list[str] = []
        for packed in sets:
            if isinstance(packed, int):
                projects |= packed
            else:
                ids += packed
        return projects | self.unpack(self.pack(ids))

    def _set_of_many(self, ids: Iterable[str]) -> ProjectSet:
        # An integer is copied for each bit that is set, but these are not.
        octets = bytearray(len(self._ids) // 8 + 1)
        for position in map(self._positions.get, ids):
            if position is not None:
                octets[position // 8] |= 1 << position % 8
        return int.from_bytes(octets, 'little')

    def has(self, projects: ProjectSet, project: str) -> bool:
        position = self._positions.get(project)
        return position is not None and bool(projects >> position & 1)

    def each(self, projects: ProjectSet) -> Iterator[str]:
        """Yield the IDs in a set, in sorted order."""
        while projects:
            position = projects.bit_length() - 1
            yield self._ids[position]
            projects ^= 1 << position

    def ids(self, projects: ProjectSet) -> Collection[str]:
        """Return the IDs in a set, without spelling them all out."""
        return _Ids(self, projects)

    def count(self, sets: Iterable[ProjectSet]) -> collections.Counter[str]:
        """Count the sets that each project is in."""
        tally = Tally(self)
        for projects in sets:
            tally.add(projects)
        return tally.counts()


class Tally:
    """Counts for all projects at once, by binary addition.

    ``_digits[n]`` holds the projects whose count has a 1 in its nth place.
    """

    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering
        self._digits: dict[int, ProjectSet] = collections.defaultdict(int)

    def add(self, projects: ProjectSet) -> None:
        digits, carry, place = self._digits, projects, 0
        while carry:
            digits[place], carry = digits[place] ^ carry, digits[place] & carry
            place += 1

    def counts(self) -> collections.Counter[str]:
        counts: collections.Counter[str] = collections.Counter()
        for place, projects in self._digits.items():
            each = self._numbering.each(projects)
            counts.update(dict.fromkeys(each, 1 << place))
        return counts


class _Ids(Collection[str]):
    __slots__ = ('_numbering', '_projects')

    def __init__(self, numbering: Numbering, projects: ProjectSet) -> None:
        self._numbering, self._projects = numbering, projects

    @override
    def __len__(self) -> int:
        return self._projects.bit_count()

    @override
    def __contains__(self, project: object) -> bool:
        return self._numbering.has(self._projects, str(project))

    @override
    def __iter__(self) -> Iterator[str]:
        return self._numbering.each(self._projects)
