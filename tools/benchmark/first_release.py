"""The first release, to race against. It needs this repository's history."""

import pathlib
import subprocess
import sys

COMMIT = '694510a'


def install(home: pathlib.Path) -> dict[str, str]:
    """Install it, and return the environment in which it replaces ours."""
    target = home / COMMIT
    repository = pathlib.Path(__file__).parents[2]
    if not target.exists():
        source = f'git+{repository.as_uri()}@{COMMIT}'
        pip = [sys.executable, '-m', 'uv', 'pip', 'install', '--no-deps']
        subprocess.run(
            [*pip, '--target', target, source], check=True, capture_output=True
        )
    return {'PYTHONPATH': str(target)}
