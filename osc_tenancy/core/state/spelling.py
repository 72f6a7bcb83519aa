"""Which project a tenant key's value means, to Nova and to its author."""

import collections
from collections.abc import Mapping
import functools
import unicodedata

from osc_tenancy.core.state.snapshot import Project


class Spellings:
    def __init__(self, projects: Mapping[str, Project]) -> None:
        self._projects = projects

    def matches(self, value: str, loosely: bool = False) -> list[str]:
        """Return the projects that the pre-filter finds in a value.

        Nova leaves the comparison to its database. MySQL and MariaDB usually
        compare ``loosely``, and other databases exactly.
        """
        if loosely:
            return self._by_mysql_id.get(_as_mysql_compares(value), [])
        return [value] if value in self._projects else []

    def likely_projects(self, text: str) -> list[str]:
        """Return the projects that the author of a bad value had in mind."""
        if whole := self._likely_project(text):
            return [whole]
        return sorted(
            set(filter(None, map(self._likely_project, text.split(','))))
        )

    def _likely_project(self, text: str) -> str | None:
        if text.strip() in self._projects:
            return text.strip()
        found = self._by_spelling.get(_as_people_write(text), [])
        return found[0] if len(found) == 1 else None

    @functools.cached_property
    def _by_mysql_id(self) -> dict[str, list[str]]:
        found = collections.defaultdict(list)
        for project in self._projects:
            found[_as_mysql_compares(project)].append(project)
        return dict(found)

    @functools.cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found = collections.defaultdict(list)
        for project in self._projects.values():
            for text in set(map(_as_people_write, (project.id, project.name))):
                if text:
                    found[text].append(project.id)
        return dict(found)


def _as_mysql_compares(text: str) -> str:
    """Drop what the usual collations ignore: case, accents, end spaces."""
    if not text.isascii():
        letters = unicodedata.normalize('NFKD', text)
        text = ''.join(c for c in letters if not unicodedata.combining(c))
    return text.lower().rstrip(' ')


def _as_people_write(text: str) -> str:
    return _as_mysql_compares(text).strip().strip('\'"').replace('-', '')
