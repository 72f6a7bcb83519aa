"""Run the real ``openstack`` shell, each time in a process of its own.

The processes fork from one that has done the imports, which saves a second.
"""

import dataclasses
import faulthandler
import json
import multiprocessing
import os
import pathlib
import signal
import sys
import tempfile

_FORKS = multiprocessing.get_context('forkserver')
_FORKS.set_forkserver_preload(['osc_tenancy.tests.preloaded'])
_PATIENCE = 120

OPENSTACK = str(pathlib.Path(sys.executable).with_name('openstack'))


@dataclasses.dataclass(frozen=True)
class Ran:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        return json.loads(self.stdout)

    def column(self, title, **where):
        """Return a column of the rows that have these values."""
        return [
            row[title]
            for row in self.rows
            if all(row[key] == value for key, value in where.items())
        ]

    def __str__(self):
        return f'exit {self.exit_code}\n{self.stdout[:3000]}\n{self.stderr}'


def environment(home, cloud_env):
    """Return an environment that knows this cloud and no other."""
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith('OS_')
    }
    own = {'XDG_STATE_HOME': f'{home}/state', 'no_proxy': '127.0.0.1'}
    return inherited | own | cloud_env


class Running:
    def __init__(self, argv, env, cwd, before=None):
        self._folder = tempfile.TemporaryDirectory()
        self._outputs = [pathlib.Path(self._folder.name, n) for n in 'oe']
        self.process = _FORKS.Process(
            target=_main,
            args=(list(map(str, argv)), env, cwd, self._outputs, before),
        )
        self.process.start()

    def wait(self):
        with self._folder:
            self.process.join(_PATIENCE)
            if self.process.is_alive():
                os.kill(self.process.pid, signal.SIGABRT)
                self.process.join()
                stacks = self._outputs[1].read_text()
                raise AssertionError(f'hung for {_PATIENCE} s:\n{stacks}')
            ran = Ran(
                self.process.exitcode, *(p.read_text() for p in self._outputs)
            )
        if 'Traceback' in ran.stderr:
            raise AssertionError(ran)
        return ran


def _main(argv, env, cwd, outputs, before):
    from openstack.config import loader
    from openstackclient import shell
    from osc_lib import logs

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    # No clouds.yaml of the developer's may reach a test.
    loader.CONFIG_FILES[:] = loader.SECURE_FILES[:] = []
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    faulthandler.enable()
    if sys.warnoptions:
        # The shell would silence the warnings that were asked to be errors.
        logs.set_warning_filter = lambda _level: None
    if before:
        before()
    sys.exit(shell.main(argv))
