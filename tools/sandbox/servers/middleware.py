"""What the sandbox wraps around each service's WSGI application."""

from collections import abc
import json
import pathlib
import threading
import time
import traceback
from wsgiref import types

Actions = abc.Mapping[str, abc.Callable[..., object]]


def with_actions(
    app: types.WSGIApplication, actions: Actions
) -> types.WSGIApplication:
    """Answer ``POST /sandbox/<action>`` by calling that function."""
    routes = {
        f'/sandbox/{name}': action
        for name, action in {'ping': lambda: None, **actions}.items()
    }
    # Run one action at a time, since actions change process-wide options.
    lock = threading.Lock()

    def wrapped(
        environ: types.WSGIEnvironment, start_response: types.StartResponse
    ) -> abc.Iterable[bytes]:
        action = routes.get(environ['PATH_INFO'])
        if action is None:
            return app(environ, start_response)
        arguments = environ['wsgi.input'].read(int(environ['CONTENT_LENGTH']))
        try:
            with lock:
                result = action(**json.loads(arguments))
            status, body = '200 OK', json.dumps(result).encode()
        except Exception:
            status, body = '500 Failed', traceback.format_exc().encode()
        start_response(status, [('Content-Length', str(len(body)))])
        return [body]

    return wrapped


def with_one_writer(app: types.WSGIApplication) -> types.WSGIApplication:
    """Run write requests one at a time.

    SQLite fails a transaction that tries to write after another one has
    changed the database that it read.
    """
    lock = threading.Lock()

    def wrapped(
        environ: types.WSGIEnvironment, start_response: types.StartResponse
    ) -> abc.Iterable[bytes]:
        if environ['REQUEST_METHOD'] in ('GET', 'HEAD'):
            return app(environ, start_response)
        with lock:
            return app(environ, start_response)

    return wrapped


def with_access_log(
    app: types.WSGIApplication, path: str
) -> types.WSGIApplication:
    """Log when each request began and ended, its method and its path."""
    log = pathlib.Path(path).open('ab', buffering=0)  # noqa: SIM115

    def wrapped(
        environ: types.WSGIEnvironment, start_response: types.StartResponse
    ) -> abc.Iterable[bytes]:
        request = f'{environ["REQUEST_METHOD"]} {environ["PATH_INFO"]!r}'
        began = time.time()
        try:
            return app(environ, start_response)
        finally:
            log.write(f'{began:.3f} {time.time():.3f} {request}\n'.encode())

    return wrapped
