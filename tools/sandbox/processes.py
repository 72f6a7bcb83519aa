"""The sandbox's directory and processes, which never outlive their parent."""

from collections import abc
import os
import pathlib
import shutil
import subprocess
import tempfile
import threading

from tools.sandbox import errors

_PACKAGE = pathlib.Path(__file__).resolve().parent

# This shell script cleans up if the parent dies, even by SIGKILL, which closes
# the script's standard input. It then ends its own process group, which holds
# only the sandbox's processes, and deletes the sandbox's directory.
_JANITOR = 'trap "" TERM HUP; read _; kill -TERM 0; sleep 2; rm -rf "$0"'


class Supervisor:
    def __init__(self) -> None:
        self.home = pathlib.Path(tempfile.mkdtemp(prefix='tenancy-sandbox-'))
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self._died: str | None = None
        self._janitor = subprocess.Popen(
            ['sh', '-c', _JANITOR, self.home],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def spawn(
        self,
        name: str,
        command: abc.Sequence[str | pathlib.Path],
        pass_fds: abc.Sequence[int] = (),
    ) -> subprocess.Popen[bytes]:
        """Start a process, with its output in ``<name>.log``."""
        with self._log(name).open('ab') as log:
            self.children[name] = subprocess.Popen(
                command,
                cwd=self.home,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=pass_fds,
                process_group=self._janitor.pid,
            )
        return self.children[name]

    def serve(
        self,
        name: str,
        command: abc.Sequence[str | pathlib.Path],
        pass_fds: abc.Sequence[int] = (),
    ) -> None:
        """Start a service. If it dies, all the others are ended with it.

        They would otherwise retry it for minutes, and keep a request waiting.
        """
        child = self.spawn(name, command, pass_fds)

        def watch() -> None:
            child.wait()
            if self.children.get(name) is child and not self._died:
                self._died = name
                for other in list(self.children.values()):
                    other.kill()

        threading.Thread(target=watch, daemon=True).start()

    def require_running(self) -> None:
        if self._died:
            raise self.failure(self._died)

    def run(
        self, name: str, command: abc.Sequence[str | pathlib.Path]
    ) -> None:
        """Run a process to its end."""
        if self.spawn(name, command).wait():
            raise self.failure(name)
        del self.children[name]

    def failure(self, name: str) -> errors.SandboxError:
        """Return an error that quotes a log, which cleanup will delete."""
        name = self._died or name
        lines = self._log(name).read_text(errors='replace').splitlines()
        return errors.SandboxError(
            '\n'.join([f'{name} failed:', *lines[-30:]])
        )

    def kill(self, name: str) -> None:
        child = self.children.pop(name)
        child.kill()
        child.wait()

    def close(self) -> None:
        for name in list(self.children):
            self.kill(name)
        shutil.rmtree(self.home, ignore_errors=True)
        with self._janitor:
            self._janitor.kill()

    def _log(self, name: str) -> pathlib.Path:
        return self.home / f'{name}.log'

    def _environment(self) -> dict[str, str]:
        # The caller's environment is not inherited, so that no setting meant
        # for a real cloud or an HTTP proxy reaches the services.
        home = str(self.home)
        return {
            'PATH': os.environ.get('PATH', os.defpath),
            'HOME': home,
            'TMPDIR': home,
            'LANG': 'C.UTF-8',
            # The servers package, and the checkout for the scheduler filter.
            'PYTHONPATH': f'{_PACKAGE}{os.pathsep}{_PACKAGE.parents[1]}',
            'EVENTLET_NO_GREENDNS': 'yes',
            'OS_GLANCE_CONFIG_DIR': home,
            'OS_KEYSTONE_CONFIG_DIR': home,
            'OS_NEUTRON_CONFIG_DIR': home,
            'OS_NEUTRON_CONFIG_FILES': 'neutron.conf',
            'OS_NOVA_CONFIG_DIR': home,
            'OS_PLACEMENT_CONFIG_DIR': home,
        }
