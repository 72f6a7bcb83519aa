"""Keystone's projects, through keystoneauth."""

import re

import msgspec

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.login import Endpoint
from osc_tenancy.core.state.snapshot import Project

_PAGE = 1000
_COULD_BE_AN_ID = re.compile(r'[\w-]{1,64}', re.ASCII)
_RESTARTS = 3


class _Project(msgspec.Struct):
    id: str
    name: str
    enabled: bool | None


class _Page(msgspec.Struct):
    projects: list[_Project]
    truncated: bool = False


class _One(msgspec.Struct):
    project: _Project


class Keystone:
    def __init__(self, endpoint: Endpoint) -> None:
        self._channel = endpoint.channel
        self._url = endpoint.url

    def projects(self) -> list[Project]:
        for _ in range(_RESTARTS):
            # Keystone answers 404 if the project used as the paging marker has
            # just been deleted. The listing must then start over.
            if (
                found := transport.unless_missing(self._all_pages)
            ) is not None:
                return found
        raise errors.PartialView(f'Keystone lists no projects at {self._url}.')

    def project(self, project_id: str) -> Project | None:
        """Return one project, or None if Keystone says it does not exist.

        A project can exist and yet be missing from the list, so only this call
        proves that it was deleted.
        """
        if not _COULD_BE_AN_ID.fullmatch(project_id):
            return None
        try:
            project = self._get(f'/projects/{project_id}', _One).project
        except errors.ServiceError as error:
            # Trust only Keystone's own message. A 404 from a proxy does not
            # mean that the project was deleted.
            if error.status == 404 and 'Could not find project' in str(error):
                return None
            raise
        # On MySQL, Keystone also finds an ID that differs in letter case. That
        # is not the ID that the project's tokens carry, so it is no match.
        return _project(project) if project.id == project_id else None

    def _all_pages(self) -> list[Project]:
        found: dict[str, Project] = {}
        # Without a limit, Keystone stops at 1,000 and does not say so.
        query: dict[str, object] = {'limit': _PAGE}
        while True:
            page = self._get('/projects', _Page, query)
            known = len(found)
            found |= {raw.id: _project(raw) for raw in page.projects}
            if not page.truncated:
                return list(found.values())
            if len(found) == known:
                raise errors.PartialView(
                    f'Keystone cuts its project list at {known:,} and cannot '
                    'page. Raise or unset list_limit in keystone.conf.'
                )
            query['marker'] = page.projects[-1].id

    def _get(
        self, path: str, shape: type[transport.T], query: object = None
    ) -> transport.T:
        response = self._channel.get(
            path, endpoint_override=self._url, params=query
        )
        return self._channel.decode(response, shape)


def _project(raw: _Project) -> Project:
    return Project(raw.id, raw.name, raw.enabled is not False)
