"""Arithmetic on large sets of projects that many nodes have in common."""

from collections.abc import Iterable, Iterator
import functools
import itertools

Projects = frozenset[str]


@functools.lru_cache(maxsize=64)
def _in_order(projects: Projects) -> list[str]:
    return sorted(projects)


class Crowd:
    """A large set less a small one, without the cost of copying it."""

    __slots__ = ('_but', '_projects')

    def __init__(
        self, projects: Iterable[str] = (), but: Projects = frozenset()
    ) -> None:
        self._projects = frozenset(projects)
        self._but = but & self._projects

    def __len__(self) -> int:
        return len(self._projects) - len(self._but)

    def __contains__(self, project: object) -> bool:
        return project in self._projects and project not in self._but

    def __iter__(self) -> Iterator[str]:
        return (p for p in _in_order(self._projects) if p not in self._but)

    def first(self, count: int) -> list[str]:
        return list(itertools.islice(self, count))


class Subtractor:
    """Subtracts sets from a set, and remembers the costly steps."""

    def __init__(self) -> None:
        self._minus = functools.cache(frozenset.difference)

    def __call__(
        self, projects: Projects, others: Iterable[Projects]
    ) -> Projects:
        for other in sorted(others, key=len, reverse=True):
            projects = self._minus(projects, other)
        return projects
