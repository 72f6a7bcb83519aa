"""Rate limits, translated errors, short pages and uWSGI's small buffer."""

import json
import os
import signal
import threading
import unittest

import requests

from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER
from tools.benchmark import fleets, seed
from tools.sandbox import Sandbox, under_uwsgi
from tools.sandbox.proxy import json_error


class TestRateLimits(base.FleetTest):
    def test_a_login_and_a_read_outlast_the_usual_tries(self):
        expected = self.audit(*PREFILTER).rows
        refusals = {'/v3/auth/tokens': 1, '/v2.1/os-aggregates': 4}

        def hook(request):
            if not refusals.get(request.path):
                return None
            refusals[request.path] -= 1
            return json_error(429, 'Slow down.', ('Retry-After', '0'))

        with self.proxied(hook):
            self.assertEqual(expected, self.audit(*PREFILTER).rows)
        self.assertEqual({0}, set(refusals.values()))

    def test_a_signal_ends_the_wait_of_a_write(self):
        def hook(request):
            if not request.is_write:
                return None
            threading.Timer(
                0.2, os.kill, (running.process.pid, signal.SIGTERM)
            ).start()
            return json_error(429, 'Slow down.', ('Retry-After', '3600'))

        with self.proxied(hook) as proxy:
            running = self.start(
                'tenancy',
                'heal',
                *PREFILTER,
                *base.NO_TRAITS,
                '--concurrency=1',
            )
            ran = running.wait()
        self.assertEqual(128 + signal.SIGTERM, ran.exit_code, ran)
        self.assertEqual(1, len(proxy.changes))


class TestOwnersThatAreNoProjects(base.FleetTest):
    def test_a_domain_and_a_user(self):
        self.box.update_node(self.a1, owner='default')
        self.box.update_node(self.a2, owner=self.box.admin_user)
        self.assertCountEqual(
            [self.a1, self.a2],
            self.audit(*PREFILTER).column('Node', Code='unknown-project'),
        )

    def test_errors_in_another_language(self):
        self.box.delete_project(self.bolt)
        self.box.create_aggregate('gpus', {'trait:CUSTOM_UNMADE': 'required'})
        expected = self.audit(*PREFILTER)
        self.assertEqual(
            [self.b1], expected.column('Node', Code='unknown-project')
        )
        translated = {
            f'/v3/projects/{self.bolt}': json_error(
                404, f'Projekt konnte nicht gefunden werden: {self.bolt}.'
            ),
            '/resource_providers?required=CUSTOM_UNMADE': json_error(
                400, 'Unbekanntes Merkmal.'
            ),
        }
        with self.proxied(lambda r: translated.pop(r.path, None)):
            self.assertEqual(expected.rows, self.audit(*PREFILTER).rows)
        self.assertEqual({}, translated)

    def test_a_gateways_404_deletes_no_project(self):
        self.box.delete_project(self.bolt)
        path = f'/v3/projects/{self.bolt}'
        for words in 'No route.', f'Could not find project route {path}':
            replies = {path: json_error(404, words)}
            with self.proxied(lambda r, replies=replies: replies.get(r.path)):
                ran = self.audit(*PREFILTER, expect=1)
            self.assertIn('Keystone answered 404', ran.stderr)


class TestUnmappedHosts(base.CloudTest):
    def test_a_mixed_host_is_seen_behind_an_empty_page(self):
        box = self.box
        acme, bolt = map(box.create_project, ('acme', 'bolt'))
        first = box.enrol('first', acme)
        box.periodic()
        # They fill a whole page of hypervisors.
        unmapped = [box.enrol(f'unmapped-{n}') for n in range(3)]
        box.periodic()
        last = box.enrol('last', bolt)
        box.periodic()
        for node in unmapped:
            box.db.execute(
                'nova',
                "UPDATE compute_nodes SET host = 'unmapped' WHERE uuid = ?",
                node,
            )
        page = box.nova.get('/os-hypervisors/detail', params={'marker': first})
        self.assertEqual([], page.json()['hypervisors'])

        self.tenancy('snapshot', 'save', 'saved.json', expect=0)
        saved = json.loads((self.home / 'saved.json').read_text())
        self.assertEqual(
            {
                first: box.ironic_hosts[0],
                last: box.ironic_hosts[0],
                box.vm_provider: box.vm_host,
            }
            | dict.fromkeys(unmapped),
            {p['uuid']: p.get('host') for p in saved['snapshot']['providers']},
        )
        flags = '--scheduler', 'host-filter', *base.NO_TRAITS
        self.assertIn('mixed-host', self.codes(*flags))
        self.heal(*flags, expect=3)
        self.assertEqual([], [h for a in box.aggregates() for h in a['hosts']])


@unittest.skipUnless(
    os.environ.get('TENANCY_UWSGI') == '1', 'a long run: set TENANCY_UWSGI=1'
)
class TestUwsgi(base.CloudTest):
    def start_sandbox(self):
        # The shared sandbox would take a request for every three rows.
        return self.enterContext(Sandbox(compute=False))

    def test_many_owners(self):
        fleet = fleets.generate(2600, 2600, even=True)
        seed.load(self.box, fleet, healed=True)
        url = self.enterContext(under_uwsgi.placement(self.box))
        self.edit_cloud(placement_endpoint_override=url)
        # The buffer is as small as it is by default.
        with requests.Session() as http:
            http.trust_env = False
            with self.assertRaises(requests.ConnectionError):
                http.get(f'{url}/?{"x" * 4096}', timeout=60)

        self.audit(*PREFILTER, expect=0)
        changed = fleet.with_new_owners(1)
        seed.change_owners(self.box, fleet, changed)
        self.heal(*PREFILTER)
        self.assertTrue(seed.is_healed(self.box, changed))
