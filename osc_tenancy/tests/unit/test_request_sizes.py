"""Every request that grows with the cloud fits the usual front ends.

uWSGI has the tightest limit on a request's head, and Nova itself on a body.
Apache allows a line of 8,190 bytes, nginx 8 KiB and a body of 1 MiB, and
HAProxy a head of 15 KiB.
"""

import io
import json
import unittest
import urllib.parse
import uuid

from keystoneauth1 import access, session
from keystoneauth1.identity.access import AccessInfoPlugin
import requests

from osc_tenancy.cloud import grid, nova, placement, transport
from osc_tenancy.cloud.run import Run

URL = 'https://cloud.test/service'
UWSGI_BUFFER = 4096
APACHE_LINE = 8190
# What Apache or nginx adds: addresses, TLS details and forwarding headers.
FROM_PROXIES = 700
LONG_TOKEN = 'g' * 500
NOVA_BODY = 112 * 1024
IDS = [uuid.uuid5(uuid.NAMESPACE_OID, str(n)) for n in range(3000)]


class Recorder(requests.adapters.BaseAdapter):
    """Answers every request with an empty list, without any network."""

    def __init__(self):
        super().__init__()
        self.sent = []

    def send(self, request, **kwargs):
        self.sent.append(request)
        body = {'resource_providers': [], 'hypervisors': [], 'aggregate': {}}
        response = requests.Response()
        response.status_code, response.request = 200, request
        response.url = request.url
        response.headers['Content-Type'] = 'application/json'
        response.raw = io.BytesIO(json.dumps(body).encode())
        return response

    def close(self):
        pass


def in_uwsgi(request):
    """Return the bytes of uWSGI's buffer that a request takes."""
    url = urllib.parse.urlsplit(request.url)
    variables = {
        'REQUEST_URI': request.path_url,
        'PATH_INFO': url.path,
        'QUERY_STRING': url.query,
    } | {f'HTTP_{name}': value for name, value in request.headers.items()}
    return FROM_PROXIES + sum(
        4 + len(name) + len(value) for name, value in variables.items()
    )


class RecordingTest(unittest.TestCase):
    def setUp(self):
        recorder, http, self.job = Recorder(), requests.Session(), Run(1)
        http.mount(URL, recorder)
        http.trust_env = False
        self._session, self.sent = session.Session(session=http), recorder.sent
        self.job.require_lock = lambda: None

    def channel(self, service):
        body = {'token': {'expires_at': '2999-01-01T00:00:00Z'}}
        auth = AccessInfoPlugin(access.AccessInfoV3(body, LONG_TOKEN))
        return transport.Channel(service, URL, self._session, auth, self.job)


class TestRequestSizes(RecordingTest):
    def query(self, name):
        return [
            urllib.parse.parse_qs(urllib.parse.urlsplit(r.url).query)[name][0]
            for r in self.sent
        ]

    def test_long_lookups_in_placement(self):
        service = placement.Placement(self.channel(transport.PLACEMENT))
        keys = [each.hex.ljust(255, 'X') for each in IDS]
        grid.Index(self.job, service, 'traits').add_sparse(keys)
        self.assertLess(max(len(r.url) for r in self.sent), APACHE_LINE)

    def test_lookups_in_placement_once_a_long_one_is_refused(self):
        service = placement.Placement(self.channel(transport.PLACEMENT))
        service.try_long_queries = False
        traits = [f'CUSTOM_LESSEE_{each.hex.upper()}' for each in IDS]
        longest = [trait.ljust(255, 'X') for trait in traits[:40]]
        for attribute, keys in (
            ('aggregates', list(map(str, IDS))),
            ('traits', traits),
            ('traits', traits[:100] + longest),
        ):
            self.sent.clear()
            grid.Index(self.job, service, attribute).add_sparse(keys)
            self.assertLess(max(map(in_uwsgi, self.sent)), UWSGI_BUFFER)

    def test_metadata_of_any_length(self):
        for value in None, 'v' * 255, '\N{BANANA}' * 255:
            keys = {each.hex.ljust(255, 'k'): value for each in IDS[:700]}
            self.sent.clear()
            nova.Nova(self.channel(transport.NOVA)).set_keys(1, keys)
            self.assertLess(max(len(r.body) for r in self.sent), NOVA_BODY)
            received = {}
            for request in self.sent:
                received |= json.loads(request.body)['set_metadata'][
                    'metadata'
                ]
            self.assertEqual(keys, received)

    def test_a_few_searches_cover_any_number_of_hypervisors(self):
        names = [*map(str, IDS), 'vm1', 'vm2']
        nova.Nova(self.channel(transport.NOVA)).hosts_of(names)
        patterns = self.query('hypervisor_hostname_pattern')
        self.assertLessEqual(len(patterns), 3)
        self.assertEqual(
            [], [n for n in names if not any(p in n for p in patterns)]
        )

    def test_an_owner_too_long_for_a_project_is_not_sent(self):
        owner = '\N{BANANA}' * 255
        self.assertEqual(
            [], nova.Nova(self.channel(transport.NOVA)).instances_of(owner)
        )
        self.assertEqual([], self.sent)
