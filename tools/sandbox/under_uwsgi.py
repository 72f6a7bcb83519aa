"""A sandbox's Placement, served again by uWSGI with its default buffer.

This directory is on the services' path. A module here called ``uwsgi`` would
make those that look for one believe that they run under uWSGI.
"""

from collections import abc
import contextlib
import pathlib
import socket
import subprocess
import sys

import requests

from tools.sandbox import cache, control_plane, errors, processes, releases

_PIN = 'pyuwsgi==2.0.31'
_TIMEOUT = 120


@contextlib.contextmanager
def placement(box: control_plane.ControlPlane) -> abc.Iterator[str]:
    """Yield the URL of a second Placement API on the same database."""
    python, home = releases.INTERPRETERS[box.release](), str(box.home)
    installed = cache.directory(
        f'{_PIN.replace("==", "-")}-{python.path.parents[1].name}',
        lambda target: _install(python.path, target),
    )
    with contextlib.closing(processes.Supervisor()) as supervisor:
        with socket.create_server(('127.0.0.1', 0), backlog=1024) as listener:
            url = f'http://127.0.0.1:{listener.getsockname()[1]}'
            supervisor.spawn(
                'uwsgi',
                [
                    python.path,
                    '-c',
                    f'import sys; sys.path.append({str(installed)!r}); '
                    'import pyuwsgi; pyuwsgi.run()',
                    f'--http-socket=fd://{listener.fileno()}',
                    '--eval=import os, sys; del sys.argv[1:]; '
                    f'os.environ["OS_PLACEMENT_CONFIG_DIR"] = {home!r}; '
                    'from placement import wsgi; '
                    'application = wsgi.init_application()',
                    '--need-app',
                    '--die-on-term',
                    # This socket closes after each reply without saying so.
                    '--add-header=Connection: close',
                ],
                pass_fds=[listener.fileno()],
            )
        with requests.Session() as http:
            http.trust_env = False
            try:
                http.get(url, timeout=_TIMEOUT).raise_for_status()
            except requests.RequestException as error:
                raise supervisor.failure('uwsgi') from error
        yield url


def _install(python: pathlib.Path, target: pathlib.Path) -> None:
    uv = [sys.executable, '-m', 'uv', '-q', 'pip', 'install']
    if subprocess.call([*uv, '--python', python, '--target', target, _PIN]):
        raise errors.SandboxError('uv could not install uWSGI.')
