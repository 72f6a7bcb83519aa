"""Find, or install, a Python that has the services of one release."""

import dataclasses
import pathlib
import subprocess
import sys
import zlib

from tools.sandbox import cache, errors

# Keystone and Ironic do not start on every Python that the plugin runs on.
_PYTHON = (
    (pathlib.Path(__file__).parents[2] / '.python-version').read_text().strip()
)
PINS = (
    'nova==34.0.0',
    'ironic==39.0.0',
    'keystone==30.0.0',
    'openstack-placement==16.0.0',
    'glance==33.0.0',
    'neutron==29.0.0',
    'cheroot',
    'PyMySQL',
)
# Each Debian package, with a glob for the Python distribution it installs.
ZED_PACKAGES = {
    'python3-nova': 'nova-26',
    'python3-ironic': 'ironic-21',
    'python3-keystone': 'keystone-22',
    'python3-placement': 'openstack_placement-8',
    'python3-glance': 'glance-25',
    'python3-neutron': 'neutron-21',
    'python3-ironicclient': 'python_ironicclient-*',
    'python3-cheroot': 'cheroot-*',
    'python3-pymysql': 'PyMySQL-*',
}


@dataclasses.dataclass(frozen=True)
class Interpreter:
    path: pathlib.Path
    # Names the cached databases, so it changes with the services' versions.
    key: str


def _key(packages: object) -> str:
    return f'{zlib.crc32(repr(packages).encode()):08x}'


def _current() -> Interpreter:
    key = _key(PINS)
    venv = cache.directory(f'venv-{key}-{_PYTHON}', _install)
    return Interpreter(venv / 'bin' / 'python', key)


def _install(venv: pathlib.Path) -> None:
    print(f'Installing the services in {venv}, once.', file=sys.stderr)
    for command in (
        ['venv', '--no-project', '--python', _PYTHON, str(venv)],
        ['pip', 'install', '--python', str(venv), '--compile-bytecode', *PINS],
    ):
        if subprocess.call([sys.executable, '-m', 'uv', '-q', *command]):
            raise errors.SandboxError('uv could not install the services.')


def _zed() -> Interpreter:
    installed = pathlib.Path('/usr/lib/python3/dist-packages')
    missing = [
        package
        for package, distribution in ZED_PACKAGES.items()
        if not any(installed.glob(f'{distribution}.*-info'))
    ]
    if missing:
        raise errors.SandboxError(
            "The Zed sandbox runs Debian 12's packages: "
            f'apt-get install {" ".join(missing)}'
        )
    return Interpreter(
        pathlib.Path('/usr/bin/python3'), f'zed-{_key(ZED_PACKAGES)}'
    )


INTERPRETERS = {'current': _current, 'zed': _zed}
