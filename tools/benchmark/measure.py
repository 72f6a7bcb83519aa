"""Time one whole process, and what it cost the services."""

from collections import abc
import dataclasses
import json
import os
import pathlib
import subprocess
import sys
import typing

import psutil

from tools import sandbox

WALL = 'wall s'
CPU = 'client CPU'

#: Measured values, by column heading.
type Figures = dict[str, float]


class RunFailed(Exception):
    """A contender did not do its job, so its time means nothing."""


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    command: abc.Sequence[str]
    #: The exit status of a good run.
    status: int = 0
    #: Called before each run, off the clock.
    prepare: abc.Callable[[], object] = lambda: None
    #: Called after each run: did it leave the cloud as it should?
    check: abc.Callable[[], bool] = lambda: True
    #: The heading for a number that the command prints.
    prints: str | None = None
    env: abc.Mapping[str, str] = dataclasses.field(default_factory=dict)


class _Request(typing.NamedTuple):
    began: float
    ended: float
    method: str
    path: str


def run(
    box: sandbox.Sandbox,
    contender: Contender,
    proxy: sandbox.Proxy | None = None,
) -> Figures:
    """Run a contender once, in the sandbox's directory."""
    contender.prepare()
    pids = box.pids | ({'proxy': os.getpid()} if proxy else {})
    logs = {path: path.stat().st_size for path in box.home.glob('*.access')}
    cpu_before = cpu_used(pids)
    usage, output = _time(box.home, contender, (proxy or box).env)
    cpu_after = cpu_used(pids)
    requests = _requests_since(logs)
    if not contender.check():
        raise RunFailed('it left the cloud in the wrong state')

    figures = {WALL: usage['wall']}
    if contender.prints:
        figures[contender.prints] = float(output)
    figures |= _milestones(box, requests, usage['started'])
    return figures | {
        'peak MB': round(usage['megabytes']),
        'requests': len(requests),
        CPU: usage['cpu'],
        **{f'{name} CPU': cpu_after[name] - cpu_before[name] for name in pids},
    }


def _milestones(
    box: sandbox.Sandbox, requests: list[_Request], started: float
) -> Figures:
    # Only aggregates decide who can reach a node; traits do not.
    writes = [
        each
        for each in requests
        if each.method != 'GET' and 'aggregates' in each.path
    ]
    # The lock and the settings are aggregates too, but name no tenant.
    keyed = {
        f"'/v2.1/os-aggregates/{number}/action'"
        for (number,) in box.db.execute(
            'nova_api',
            'SELECT aggregate_id FROM aggregate_metadata WHERE `key` LIKE ?',
            'filter_tenant_id%',
        )
    }
    keys = [r.ended for r in writes if r.path.strip() in keyed]
    members = [r.ended for r in writes if 'resource_providers' in r.path]
    figures = {}
    # In a first heal, the first keys confine the projects that own nothing.
    if keys:
        figures['first keys s'] = min(keys) - started
        figures['leaks closed s'] = max(keys + members) - started
    if writes:
        figures['slowest write s'] = max(r.ended - r.began for r in writes)
    return figures


def _time(
    home: pathlib.Path, contender: Contender, cloud: dict[str, str]
) -> tuple[Figures, str]:
    stopwatch = pathlib.Path(__file__).with_name('stopwatch.py')
    report, output = home / 'usage.json', home / 'output'
    # A file, so that draining a pipe takes no CPU from the contender.
    with output.open('w') as stdout:
        process = subprocess.run(
            [sys.executable, '-IS', stopwatch, report, *contender.command],
            cwd=home,
            env={**_environment(home), **cloud, **contender.env},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )
    complaint = (process.stderr or output.read_text()).strip()[-500:]
    if process.returncode:
        raise RunFailed(complaint)
    usage = json.loads(report.read_text())
    if usage['status'] != contender.status:
        raise RunFailed(
            f'exit {usage["status"]}, not {contender.status}: {complaint}'
        )
    return usage, output.read_text()


def _environment(home: pathlib.Path) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith('OS_') and name != 'PYTHONDONTWRITEBYTECODE'
    }
    scripts = os.path.dirname(sys.executable)
    return inherited | {
        'PATH': os.pathsep.join([scripts, *os.get_exec_path()]),
        'XDG_STATE_HOME': str(home / 'state'),
        'no_proxy': '127.0.0.1',
    }


def cpu_used(pids: dict[str, int]) -> dict[str, float]:
    times = {
        name: psutil.Process(pid).cpu_times() for name, pid in pids.items()
    }
    return {name: each.user + each.system for name, each in times.items()}


def _requests_since(offsets: dict[pathlib.Path, int]) -> list[_Request]:
    requests = []
    for path, offset in offsets.items():
        with path.open() as log:
            log.seek(offset)
            for line in log:
                began, ended, method, target = line.split(maxsplit=3)
                requests.append(
                    _Request(float(began), float(ended), method, target)
                )
    return requests
