"""Run NodeOwnerFilter alone in Nova's process, on the given candidates."""

import importlib
import json
import os
import time
import typing

from nova import objects
from nova.scheduler import host_manager


def run(
    project: str,
    nodes: list[str],
    times: int,
    fork: bool,
    fields: dict[str, object],
) -> typing.Any:
    """Run one filter repeatedly; return each run's nodes and duration.

    With ``fork``, the last run is in a child process, like a scheduler worker.
    ``fields`` are set on the request spec.
    """
    module = importlib.import_module('osc_tenancy.scheduler')
    owner_filter = module.NodeOwnerFilter()
    spec = objects.RequestSpec(
        project_id=project, **{'scheduler_hints': {}} | fields
    )
    hosts = [host_manager.HostState('host', node, None) for node in nodes]
    for host in hosts:
        host.hypervisor_type = 'ironic'

    def once() -> dict[str, object]:
        started, cpu = time.perf_counter(), time.thread_time()
        passed = owner_filter.filter_all(hosts, spec)
        return {
            'seconds': time.perf_counter() - started,
            'cpu': time.thread_time() - cpu,
            'passed': [host.nodename for host in passed],
        }

    results = [once() for _ in range(times - fork)]
    return [*results, _in_a_child(once)] if fork else results


def _in_a_child(work: typing.Callable[[], object]) -> object:
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writing, json.dumps(work()).encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        return json.load(pipe)
