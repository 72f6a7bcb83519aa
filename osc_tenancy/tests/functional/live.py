"""The real services and commands, with the methods that ``Weeks`` uses."""

import collections
import functools
import itertools
import os
import signal
import threading
import uuid

from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Project,
    Provider,
    Snapshot,
)
from osc_tenancy.tests.weeks import Run
from tools.sandbox import Fault

# Most runs make a few writes, and a first heal makes dozens.
STOPS_AT = 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 9


def changes_the_cloud(method):
    @functools.wraps(method)
    def changing(self, *args, **kwargs):
        self._cloud = None
        return method(self, *args, **kwargs)

    return changing


class Live:
    def __init__(self, test, nova, rng):
        self._test, self._box, self._nova = test, test.box, nova
        self._rng, self._cloud, self._judged = rng, None, (None, None)
        self.lasting = frozenset([self._box.admin_project])
        self._box.configure_scheduler(
            *nova.modes,
            options={
                'tenancy': {
                    'cache_seconds': 0,
                    'lessee': nova.lessee,
                    'exempt_projects': sorted(nova.exempt),
                }
            },
        )
        #: What has happened so far, to show with a failure.
        self.story = []
        self.counts = collections.Counter()

    def cloud(self):
        self._cloud = self._cloud or read_databases(self._box)
        return self._cloud

    def reach(self):
        cloud = self.cloud()
        if cloud != self._judged[0]:
            found = self._box.reachable_by_project(
                project.id for project in cloud.projects
            )
            reach = {(p, each) for p, its in found.items() for each in its}
            self._test.assertEqual(
                reach, self._nova.reach(cloud), 'the naive scheduler is wrong'
            )
            self.counts['clouds judged'] += 1
            self._judged = cloud, reach
        return self._judged[1]

    @changes_the_cloud
    def add_project(self, name):
        self._test.insert_projects({self._new_uuid().hex: name})

    @changes_the_cloud
    def delete_project(self, project):
        self._box.delete_project(project)

    @changes_the_cloud
    def enrol(self, name, owner, host):
        self._box.enrol(name, owner, host=host, uuid=str(self._new_uuid()))
        self._box.periodic()

    @changes_the_cloud
    def set_node(self, uuid, **fields):
        self._box.update_node(uuid, **fields)

    @changes_the_cloud
    def add_aggregate(self, name, metadata):
        return self._box.create_aggregate(name, metadata)['uuid']

    @changes_the_cloud
    def delete_aggregate(self, aggregate):
        self._box.nova.delete(f'/os-aggregates/{aggregate.id}')

    @changes_the_cloud
    def rename(self, aggregate, name):
        self._box.nova.put(
            f'/os-aggregates/{aggregate.id}',
            json={'aggregate': {'name': name}},
        )

    def set_key(self, aggregate, key, value):
        self._act(aggregate, 'set_metadata', metadata={key: value})

    def set_host(self, aggregate, host, present):
        action = 'add_host' if present else 'remove_host'
        self._act(aggregate, action, host=host)

    @changes_the_cloud
    def set_member(self, provider, aggregate, present):
        now = self._box.provider_aggregates(provider)
        self._box.set_provider_aggregates(
            provider, now | {aggregate} if present else now - {aggregate}
        )

    def heal(self, request, rng, stop):
        return self._write(['heal', *flags(request)], rng, stop)

    def save_plan(self, request):
        path = self._new_file('plan')
        argv = 'heal', '--dry-run', '--save-plan', path, *flags(request)
        ran = self._test.tenancy(*argv)
        self.story.append(f'{" ".join(argv)}: exit {ran.exit_code}')
        self._test.assertIn(ran.exit_code, (0, 3), ran)
        return path

    def apply_plan(self, saved, rng):
        return self._write(['heal', '--plan', saved], rng, stop=False)

    def undo(self, journal, rng, stop):
        return self._write(['undo', journal], rng, stop)

    def _write(self, argv, rng, stop):
        before, journal = self.cloud(), self._new_file('journal')
        argv = [*argv, '--journal', journal]
        whole = 'tenancy', *argv, '-f', 'json'
        if stop:
            ran, struck = self._stopped(whole, rng)
        else:
            ran, struck = self._test.start(*whole).wait(), None
        self._cloud = None
        rows = ran.rows if ran.stdout else []
        self.story += [
            f'{" ".join(argv)}: exit {ran.exit_code} {struck or ""}',
            *(
                f'    {row["Result"]}: {row["Change"]} {row["Reason"] or ""}'
                for row in rows
            ),
        ]
        finished = ran.exit_code in (0, 3)
        self._test.assertTrue(finished or struck, ran)
        self._test.assertIn(ran.exit_code, (0, 1, 3, -signal.SIGKILL), ran)
        self._test.assertNotIn('--debug shows', ran.stderr)
        wrote = self.cloud() != before
        journalled = (self._test.home / journal).exists()
        self._test.assertTrue(journalled or not wrote, ran)
        self.counts['commands'] += 1
        self.counts['commands that wrote'] += wrote
        held = sum(row['Result'] == 'held' for row in rows)
        return Run(journal if journalled else None, finished, held)

    def _stopped(self, argv, rng):
        """Kill a command at one of its writes, or refuse that write."""
        at, killing = rng.choice(STOPS_AT), rng.random() < 0.5
        # Either way, the write may have taken effect.
        fault = rng.choice((Fault.BAD_REQUEST, Fault.FALSE_REFUSAL))
        writes, lock, struck = itertools.count(1), threading.Lock(), []

        def hook(request):
            with lock:
                if killing and struck:
                    return Fault.DROP
                if not request.is_write or next(writes) != at:
                    return None
                how = 'killed at ' * killing + fault.name
                struck.append(f'{how} {request.method} {request.path}')
                if killing:
                    os.kill(running.process.pid, signal.SIGKILL)
                return fault

        with self._test.proxied(hook) as proxy:
            running = self._test.start(*argv)
            ran = running.wait()
            proxy.drain()
        return ran, ''.join(struck)

    @changes_the_cloud
    def _act(self, aggregate, action, **arguments):
        self._box.nova.post(
            f'/os-aggregates/{aggregate.id}/action', json={action: arguments}
        )

    def _new_uuid(self):
        return uuid.UUID(int=self._rng.getrandbits(128), version=4)

    def _new_file(self, kind):
        return f'{kind}-{self._new_uuid().hex[:8]}'


def flags(request):
    settings, selection = request.settings, request.selection
    values = {
        'scheduler': settings.scheduler.modes if settings.scheduler else (),
        'lessee': [settings.rules.lessee],
        'exempt-project': settings.rules.exempt_projects,
        'traits': ['on' if settings.traits else 'off'],
        'mode': ['append'] * settings.append_only,
        'adopt': settings.adopt,
        'confine': settings.confine,
        'node': selection.nodes,
        'project': selection.projects,
        'ignore-code': selection.ignore_codes,
        'ignore-node': selection.ignore_nodes,
        'ignore-project': selection.ignore_projects,
        'ignore-aggregate': selection.ignore_aggregates,
    }
    return [
        *(f'--{name}={each}' for name, its in values.items() for each in its),
        *['--shared-pool'] * settings.shared_pool,
    ]


def read_databases(box):
    """Read the cloud without the product's reader, and far more quickly."""
    execute = box.db.execute

    def grouped(database, query):
        groups = collections.defaultdict(frozenset)
        for key, *values in execute(database, query):
            groups[key] |= {tuple(values) if values[1:] else values[0]}
        return groups

    node_traits = grouped('ironic', 'SELECT node_id, trait FROM node_traits')
    member_of = grouped(
        'placement',
        'SELECT resource_provider_id, uuid FROM resource_provider_aggregates'
        ' JOIN placement_aggregates ON id = aggregate_id',
    )
    traits = grouped(
        'placement',
        'SELECT resource_provider_id, name FROM resource_provider_traits'
        " JOIN traits ON id = trait_id WHERE name LIKE 'CUSTOM%'",
    )
    host_of = dict(execute('nova', 'SELECT uuid, host FROM compute_nodes'))
    hosts = grouped(
        'nova_api', 'SELECT aggregate_id, host FROM aggregate_hosts'
    )
    metadata = grouped(
        'nova_api', 'SELECT aggregate_id, `key`, value FROM aggregate_metadata'
    )
    return Snapshot(
        cloud='sandbox',
        taken_at='now',
        login_project=box.admin_project,
        projects=tuple(
            Project(*row)
            for row in execute(
                'keystone',
                'SELECT id, name FROM project WHERE is_domain = 0'
                ' ORDER BY name',
            )
        ),
        nodes=tuple(
            Node(*row, traits=node_traits[number])
            for number, *row in execute(
                'ironic',
                'SELECT id, uuid, name, owner, lessee FROM nodes ORDER BY id',
            )
        ),
        providers=tuple(
            Provider(
                each,
                name,
                aggregates=member_of[number],
                traits=traits[number],
                host=host_of[each],
            )
            for number, each, name in execute(
                'placement',
                'SELECT id, uuid, name FROM resource_providers ORDER BY name',
            )
        ),
        aggregates=tuple(
            Aggregate(
                number, each, name, hosts[number], dict(metadata[number])
            )
            for number, each, name in execute(
                'nova_api',
                'SELECT id, uuid, name FROM aggregates ORDER BY name',
            )
        ),
    )
