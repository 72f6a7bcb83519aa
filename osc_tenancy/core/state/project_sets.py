"""Sets of projects, held as integers with one bit for each project.

A verdict compares sets of thousands of projects for each of thousands of
nodes. Python's own sets would take gigabytes and minutes for that. With
bits, ``a | b`` is the union, ``a & b`` the intersection and ``a & ~b`` the
difference, each in about a microsecond, and the empty set is 0.
"""

import collections
from collections.abc import Collection, Iterable, Iterator
import functools
import operator
from typing import override

type ProjectSet = int
NOBODY: ProjectSet = 0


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
