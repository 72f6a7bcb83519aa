"""Race against another commit of this repository, to find a regression."""

import dataclasses
import pathlib
import subprocess
import sys

from tools import sandbox
from tools.benchmark import race


def install(commit: str, home: pathlib.Path) -> pathlib.Path:
    target = home / 'commits' / commit
    source = f'git+{pathlib.Path(__file__).parents[2].as_uri()}@{commit}'
    pip = [sys.executable, '-m', 'uv', '-q', 'pip', 'install', '--no-deps']
    if subprocess.call([*pip, '--target', target, source]):
        raise sandbox.SandboxError(f'uv could not install commit {commit}.')
    return target


def entered(original: race.Race, name: str, tree: pathlib.Path) -> race.Race:
    """Return a race in which the installed commit runs our command too."""
    # A commit from before the probe would refuse the flag that turns it off.
    has_a_probe = any(tree.glob('osc_tenancy/**/probe.py'))
    others = [
        dataclasses.replace(
            ours,
            name=name,
            command=[
                word
                for word in ours.command
                if has_a_probe or word != '--no-probe'
            ],
            env={'PYTHONPATH': str(tree)},
        )
        for ours in original.contenders
        if ours.name == 'ours'
    ]
    return dataclasses.replace(
        original, contenders=[*original.contenders, *others]
    )
