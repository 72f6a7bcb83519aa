"""Boot a stranger's server on an owned node, then audit, heal and retry."""

import argparse
import contextlib
import os
import pathlib
import shlex
import shutil
import signal
import subprocess
import sys

from tools import sandbox

_PROGRAMS = pathlib.Path(sys.executable).parent


class Demo:
    def __init__(self, box: sandbox.Sandbox) -> None:
        self._box = box
        self._projects = {
            name: box.create_project(name) for name in ('acme', 'cray')
        }
        self._node = box.enrol('acme-1', self._projects['acme'])
        box.periodic()
        self._servers: list[dict[str, object]] = []
        self.env = box.env | {'XDG_STATE_HOME': str(box.home / 'state')}
        _heading('Project acme owns the only node, acme-1. cray owns none.')

    def lands(self, project: str) -> bool:
        """Boot as a member of a project; return whether it got the node."""
        _heading(f'A member of {project} creates a bare-metal server.')
        server = self._box.boot(self._projects[project])
        self._servers.append(server)
        if self._box.provider_of(server) == self._node:
            print(f"  {server['status']} on acme's node acme-1")
        else:
            print(f'  {server["status"]}: {server["fault"]["message"]}')
        return bool(server['status'] == 'ACTIVE')

    def evict(self) -> None:
        _heading(
            "Heal never deletes a server, so the operator deletes cray's."
        )
        self._box.delete_server(self._servers.pop())

    def run(self, *arguments: str) -> int:
        command = ['openstack', 'tenancy', *arguments]
        _heading(f'$ {shlex.join(command)}')
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith('OS_')
        }
        exit_code = subprocess.call(
            command,
            executable=_PROGRAMS / 'openstack',
            env=inherited
            | self.env
            | {
                'CLIFF_MAX_TERM_WIDTH': str(shutil.get_terminal_size().columns)
            },
        )
        print(f'(exit {exit_code})')
        return exit_code


def _heading(text: str) -> None:
    print(f'\n{text}', flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog='python -m tools.demo', description=__doc__
    )
    parser.add_argument(
        '--keep',
        action='store_true',
        help='leave the cloud running until Ctrl-C',
    )
    keep = parser.parse_args().keep
    print(
        'Starting Keystone, Ironic, Placement, Nova, Glance and Neutron...',
        flush=True,
    )
    with sandbox.Sandbox() as box:
        demo = Demo(box)
        story = [
            demo.lands('cray'),
            demo.run('probe') == 0,
            demo.run('audit') == 3,
        ]
        demo.evict()
        story += [
            demo.run('heal', '--yes') == 0,
            not demo.lands('cray'),
            demo.lands('acme'),
            demo.run('audit') == 0,
        ]
        if keep:
            _heading('The cloud runs until Ctrl-C. In another terminal:')
            for name, value in demo.env.items():
                print(f'  export {name}={shlex.quote(value)}')
            print(
                f'  export PATH={shlex.quote(str(_PROGRAMS))}:$PATH',
                flush=True,
            )
            with contextlib.suppress(KeyboardInterrupt):
                signal.pause()
    return 0 if all(story) else 1


if __name__ == '__main__':
    try:
        sys.exit(main())
    except sandbox.SandboxError as error:
        sys.exit(str(error))
