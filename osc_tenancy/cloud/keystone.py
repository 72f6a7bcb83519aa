"""Keystone's projects and domains."""

import re
from typing import Literal

import msgspec

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.core.state.snapshot import Project

_PAGE = 1000
_COULD_BE_AN_ID = re.compile(r'[\w-]{1,64}', re.ASCII)
_RESTARTS = 3


class _Project(msgspec.Struct):
    """A project or a domain, which Keystone keeps in the same table."""

    id: str
    name: str
    enabled: bool | None = None
    domain_id: str | None = None
    is_domain: bool | None = None


class _Projects(msgspec.Struct):
    rows: list[_Project] = msgspec.field(name='projects')
    truncated: bool = False


class _Domains(msgspec.Struct):
    rows: list[_Project] = msgspec.field(name='domains')
    truncated: bool = False


type _Page = type[_Projects] | type[_Domains]


class _One(msgspec.Struct):
    project: _Project


class _NotFound(msgspec.Struct):
    code: Literal[404]
    title: str
    message: str


class _Failure(msgspec.Struct):
    error: _NotFound


class Keystone:
    def __init__(self, channel: transport.Channel) -> None:
        self._channel = channel

    def projects(self) -> list[Project]:
        return list(map(_project, self._list('project', _Projects)))

    def domain_names(self) -> dict[str, str]:
        """Map each domain's ID to its name; nothing, if policy refuses."""
        try:
            return {d.id: d.name for d in self._list('domain', _Domains)}
        except errors.ServiceError as error:
            if error.status == 403:
                return {}
            raise

    def project(self, project_id: str) -> Project | None:
        """Return one project, or None if Keystone says it does not exist.

        A project can exist and yet be missing from the list, so only this call
        proves that it was deleted.
        """
        if not _COULD_BE_AN_ID.fullmatch(project_id):
            return None
        try:
            path = f'/projects/{project_id}'
            project = self._channel.call('GET', path, shape=_One).project
        except transport.ErrorReply as error:
            if self._says_it_is_missing(error, project_id):
                return None
            raise
        # Keystone also finds a domain by this ID and, on MySQL, a project
        # whose ID differs in letter case. No project's token has this ID then.
        if project.is_domain or project.id != project_id:
            return None
        return _project(project)

    def _says_it_is_missing(
        self, error: transport.ErrorReply, project_id: str
    ) -> bool:
        """Tell Keystone's own 404 from that of a proxy or a wrong route.

        Keystone's message names the ID, in whatever language. Any other 404
        has a body of another shape, lacks the ID, or repeats the whole path.
        """
        if error.status != 404:
            return False
        try:
            text = self._channel.decode(error.response, _Failure).error.message
        except errors.ServiceError:
            return False
        return project_id in text and f'/projects/{project_id}' not in text

    def _list(self, kind: str, shape: _Page) -> list[_Project]:
        for _ in range(_RESTARTS):
            # Keystone answers 404 if the row used as the paging marker has
            # just been deleted. The listing must then start over.
            found = errors.unless_missing(lambda: self._pages(kind, shape))
            if found is not None:
                return found
        raise errors.PartialView(
            f'Keystone lists no {kind}s at {self._channel.url}.'
        )

    def _pages(self, kind: str, shape: _Page) -> list[_Project]:
        found: dict[str, _Project] = {}
        # Without a limit, Keystone stops at 1,000 and does not say so.
        query: dict[str, object] = {'limit': _PAGE}
        while True:
            page = self._channel.call(
                'GET', f'/{kind}s', query=query, shape=shape
            )
            known = len(found)
            found |= {raw.id: raw for raw in page.rows}
            if not page.truncated:
                return list(found.values())
            if len(found) == known:
                raise errors.PartialView(
                    f'Keystone cuts its {kind} list at {known:,} and cannot '
                    'page. Raise or unset list_limit in keystone.conf.'
                )
            query['marker'] = page.rows[-1].id


def _project(raw: _Project) -> Project:
    return Project(raw.id, raw.name, raw.enabled is not False, raw.domain_id)
