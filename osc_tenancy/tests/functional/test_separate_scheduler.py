"""Real boots through RabbitMQ and a nova-scheduler with two forked workers."""

import contextlib
import os
import pathlib
import re
import signal
import socket
import subprocess
import time
import unittest
from unittest import mock

from osc_tenancy.tests.functional import base
from tools import sandbox
from tools.sandbox import config, releases

SCHEDULER_CONF = """
[DEFAULT]
debug = true
logging_context_format_string = %(process)d %(levelname)s %(message)s
[scheduler]
workers = 2
max_placement_results = 20000
[filter_scheduler]
available_filters = nova.scheduler.filters.all_filters
available_filters = osc_tenancy.scheduler.NodeOwnerFilter
enabled_filters = NodeOwnerFilter,ComputeFilter
weight_classes = nova.scheduler.weights.all_weighers,\
osc_tenancy.scheduler.NodeOwnerWeigher
"""


class WithoutScheduler(sandbox.Sandbox):
    def _control(self, kind, action, **arguments):
        if action == 'start_scheduler':
            return None
        return super()._control(kind, action, **arguments)


def free_port():
    with socket.create_server(('127.0.0.1', 0)) as listener:
        return listener.getsockname()[1]


@unittest.skipUnless(
    os.environ.get('TENANCY_RABBITMQ'),
    'Set TENANCY_RABBITMQ to the directory with rabbitmq-server and epmd',
)
class TestSeparateScheduler(base.CloudTest):
    def spawn(self, name, *command, **env):
        log = self.home / f'{name}.log'
        process = subprocess.Popen(
            command,
            cwd=self.home,
            env={'HOME': str(self.home), 'LANG': 'C.UTF-8', **env},
            stdin=subprocess.DEVNULL,
            stdout=self.enterContext(log.open('w')),
            stderr=subprocess.STDOUT,
            process_group=0,
        )

        def stop():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

        self.addCleanup(stop)
        return log

    def wait_for(self, log, text, times=1):
        deadline = time.monotonic() + 90
        while log.read_text().count(text) < times:
            self.assertLess(
                time.monotonic(), deadline, log.read_text()[-3000:]
            )
            time.sleep(0.2)

    def start_sandbox(self):
        port = free_port()
        erlang = {
            'PATH': f'{os.environ["TENANCY_RABBITMQ"]}:{os.defpath}',
            'ERL_EPMD_ADDRESS': '127.0.0.1',
            'ERL_EPMD_PORT': str(free_port()),
        }
        self.spawn('epmd', 'epmd', **erlang)
        log = self.spawn(
            'broker',
            'rabbitmq-server',
            RABBITMQ_NODENAME='sandbox@localhost',
            RABBITMQ_NODE_IP_ADDRESS='127.0.0.1',
            RABBITMQ_NODE_PORT=str(port),
            RABBITMQ_DIST_PORT=str(free_port()),
            RABBITMQ_MNESIA_BASE=str(self.home / 'broker'),
            RABBITMQ_LOG_BASE=str(self.home),
            RABBITMQ_ENABLED_PLUGINS_FILE=str(self.home / 'plugins'),
            RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=(
                '-kernel inet_dist_use_interface {127,0,0,1}'
            ),
            **erlang,
        )
        self.wait_for(log, 'completed with')
        url = f'rabbit://guest:guest@127.0.0.1:{port}/'
        with mock.patch.object(config, 'TRANSPORT', url):
            return self.enterContext(WithoutScheduler())

    def start_scheduler(self):
        python = releases.INTERPRETERS[self.box.release]().path
        (self.home / 'scheduler.conf').write_text(SCHEDULER_CONF)
        log = self.spawn(
            'scheduler',
            pathlib.Path(python).with_name('nova-scheduler'),
            *('--config-file', self.box.home / 'nova.conf'),
            *('--config-file', 'scheduler.conf'),
            PYTHONPATH=str(base.CHECKOUT),
        )
        self.wait_for(log, 'Starting scheduler node', times=2)
        return log

    def test_each_worker_follows_a_node_from_owner_to_owner(self):
        box = self.box
        acme, bolt, cray = map(box.create_project, ('acme', 'bolt', 'cray'))
        node = box.enrol('moving', acme)
        # With this many nodes, the workers follow changes and do not list.
        for number in range(35):
            box.enrol(f'n{number}', cray)
        box.db.execute(
            'ironic', "UPDATE nodes SET updated_at = '2020-01-01 00:00:00'"
        )
        box.periodic()
        log = self.start_scheduler()

        for old, new in [(acme, bolt), (bolt, acme)] * 2:
            box.update_node(node, owner=new)
            # The broker hands requests to the workers in turn.
            for _ in range(2):
                fault = box.boot(old)['fault']['message']
                self.assertIn('No valid host', fault)
            server = box.boot(new)
            self.assertEqual(node, box.provider_of(server), server)
            box.delete_server(server)

        box.update_node(node, owner=None)
        own = box.enrol('own', acme)
        box.periodic()
        self.assertEqual(own, box.provider_of(box.boot(acme)))

        text = log.read_text()
        workers = re.findall(r'(?m)^(\d+) \w+ Filter NodeOwnerFilter ', text)
        self.assertEqual(2, len(set(workers)))
        self.assertNotIn('Refusing', text)
        self.assertNotIn('Could not refresh', text)
