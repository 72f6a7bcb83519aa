"""The Placement API."""

from collections import abc
import typing
from wsgiref import types

from placement import wsgi

from . import middleware

# For each of the scheduler's next queries: whether it fails.
_failures: list[bool] = []


def load() -> types.WSGIApplication:
    app = wsgi.init_application()

    def failing(
        environ: types.WSGIEnvironment, start_response: types.StartResponse
    ) -> abc.Iterable[bytes]:
        is_a_query = environ['PATH_INFO'] == '/allocation_candidates'
        if is_a_query and _failures and _failures.pop(0):
            start_response('503 Unavailable', [('Content-Length', '0')])
            return []
        return typing.cast(abc.Iterable[bytes], app(environ, start_response))

    return failing


def fail_queries(pattern: list[bool]) -> None:
    _failures[:] = pattern


ACTIONS: middleware.Actions = {'fail_queries': fail_queries}
