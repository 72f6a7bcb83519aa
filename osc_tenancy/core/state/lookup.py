"""From the names that people type to IDs."""

import collections
from collections.abc import Iterable
import functools

from osc_tenancy import errors
from osc_tenancy.core.state.snapshot import Snapshot


class Lookup:
    """Each method returns all that a name or ID could mean."""

    def __init__(
        self, snapshot: Snapshot, project_domain: str | None = None
    ) -> None:
        """Projects are found by name only in ``project_domain``, if given."""
        self._snapshot, self._domain = snapshot, None
        if project_domain:
            self._domain = one(
                'domain', project_domain, self.domains(project_domain)
            )

    def project(self, text: str) -> str:
        return self._one_project(text, self.projects(text))

    def holder(self, text: str) -> str:
        return self._one_project(text, self.holders(text))

    def _one_project(self, text: str, found: list[str]) -> str:
        if len(found) < 2:
            return one('project', text, found)
        domains = self._snapshot.domains
        choices = sorted(
            f'{p.id} (in {domains.get(p.domain or "", p.domain)})'
            if p.domain
            else p.id
            for p in self._snapshot.projects
            if p.id in found
        )
        raise errors.TenancyError(
            f'More than one project is named {text!r}; give --project-domain, '
            f'or one of these IDs: {", ".join(choices)}.'
        )

    def projects(self, text: str) -> list[str]:
        return self._projects.get(text, [])

    def holders(self, text: str) -> list[str]:
        """Return project IDs, or else an owner or lessee that is none."""
        return self.projects(text) or ([text] if self.is_holder(text) else [])

    def is_holder(self, text: str) -> bool:
        return text in self._holders

    def machines(self, text: str) -> list[str]:
        """Return node UUIDs, or else the UUIDs of providers with no node."""
        known = self._machines
        by_uuid = known.get(text.lower(), []) if text.count('-') == 4 else []
        return by_uuid or known.get(text, [])

    def domains(self, text: str) -> list[str]:
        snapshot = self._snapshot
        if text in snapshot.domains or any(
            p.domain == text for p in snapshot.projects
        ):
            return [text]
        # Keystone compares domain names without regard to case.
        names = snapshot.domains.items()
        return [each for each, name in names if name.lower() == text.lower()]

    def aggregates(self, text: str) -> list[str]:
        return self._aggregates.get(text, [])

    @functools.cached_property
    def _projects(self) -> dict[str, list[str]]:
        found = self._snapshot.projects
        named = (p for p in found if self._domain in (None, p.domain))
        return _index((p.name, p.id) for p in named) | {
            p.id: [p.id] for p in found
        }

    @functools.cached_property
    def _holders(self) -> set[str | None]:
        return {h for n in self._snapshot.nodes for h in (n.owner, n.lessee)}

    @functools.cached_property
    def _machines(self) -> dict[str, list[str]]:
        nodes = {n.uuid: [n.uuid] for n in self._snapshot.nodes}
        providers = [
            (p, p.name if p.name in nodes else p.uuid)
            for p in self._snapshot.providers
        ]
        # Where a text means several things, the later index wins.
        return (
            _index((p.name, machine) for p, machine in providers)
            | _index((p.uuid, machine) for p, machine in providers)
            | _index((n.name, n.uuid) for n in self._snapshot.nodes if n.name)
            | nodes
        )

    @functools.cached_property
    def _aggregates(self) -> dict[str, list[str]]:
        found = self._snapshot.aggregates
        return {
            **{str(a.id): [a.uuid] for a in found},
            **{a.uuid: [a.uuid] for a in found},
            **{a.name: [a.uuid] for a in found},
        }


def one(noun: str, text: str, matches: Iterable[str]) -> str:
    found = sorted(matches)
    if not found:
        raise errors.TenancyError(f'No {noun} has the name or ID {text!r}.')
    if len(found) > 1:
        raise errors.TenancyError(
            f'More than one {noun} is named {text!r}; give one of these IDs: '
            f'{", ".join(found)}.'
        )
    return found.pop()


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    found = collections.defaultdict(list)
    for text, meaning in pairs:
        found[text].append(meaning)
    return dict(found)
