"""Show a leak on a real Nova scheduler, then audit and heal it."""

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
_SCHEDULER = '--scheduler', 'prefilter'


class Demo:
    def __init__(self, box: sandbox.Sandbox) -> None:
        self._box = box
        acme, bolt, cray = map(box.create_project, ('acme', 'bolt', 'cray'))
        self._projects = {'acme': acme, 'bolt': bolt, 'cray': cray}
        self._owners = {
            'acme-1': acme,
            'acme-2': acme,
            'bolt-1': bolt,
            'spare-1': None,
        }
        nodes = {
            name: box.enrol(name, owner)
            for name, owner in self._owners.items()
        }
        self._names = {uuid: name for name, uuid in nodes.items()}
        self._names[box.vm_provider] = box.vm_host
        box.periodic()
        # Someone once meant this rack for two projects. Nova does not split
        # the list, so it confines neither.
        box.create_aggregate(
            'rack-7',
            {'filter_tenant_id': f'{acme},{bolt}'},
            providers=[nodes['acme-1'], nodes['bolt-1']],
        )
        self.env = box.env | {'XDG_STATE_HOME': str(box.home / 'state')}

    def ask_the_scheduler(self) -> int:
        """Print where each project can land; return how many are leaks."""
        _heading("Where Nova's scheduler lets each project land (! = leak)")
        leaks = 0
        for name, project in self._projects.items():
            places = []
            for place in sorted(
                self._names[u] for u in self._box.reachable(project)
            ):
                foreign = self._owners.get(place) not in (None, project)
                leaks += foreign
                places.append(place + '!' * foreign)
            print(f'  {name}: {"  ".join(places)}')
        return leaks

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
    print('Starting Keystone, Ironic, Placement and Nova...', flush=True)
    with sandbox.Sandbox() as box:
        demo = Demo(box)
        story = (
            demo.ask_the_scheduler() > 0,
            demo.run('audit', *_SCHEDULER) == 3,
            demo.run('heal', *_SCHEDULER, '--yes') == 0,
            demo.run('audit', *_SCHEDULER) == 0,
            demo.ask_the_scheduler() == 0,
        )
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
