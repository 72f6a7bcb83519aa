"""One ``openstack tenancy`` process, and what befalls its requests."""

import argparse
import copy
import dataclasses
import functools
import importlib.metadata
import io
import json
import signal
import urllib.parse

from keystoneauth1 import session
from keystoneauth1.identity import v3
import msgspec
from openstack.config import cloud_region
import requests

from osc_tenancy.tests.simulator import kernel, services

#: The status that each gives, and whether the request takes effect even so.
FAULTS = {
    'refusal': (400, False),
    'false refusal': (400, True),
    'error': (503, False),
    'error after the write': (500, True),
    'dropped request': (None, False),
    'lost reply': (None, True),
    'hang': (None, False),
}
SIGNALS = {
    'kill': [signal.SIGKILL],
    'signal': [signal.SIGTERM],
    'second signal': [signal.SIGTERM, signal.SIGINT],
}
PAUSES = {'short pause': 20, 'long pause': 100}
MISHAPS = *FAULTS, *SIGNALS, *PAUSES


@dataclasses.dataclass
class Mishap:
    name: str
    #: It strikes at the request, or the write, of this number.
    at: int
    counts_only_writes: bool
    #: A fault then meets every retry too.
    lasts: bool
    struck: tuple | None = None

    def strikes(self, request):
        if self.struck:
            same = self.struck == (request.method, request.path)
            return same and self.lasts and self.name in FAULTS
        self.at -= request.is_write or not self.counts_only_writes
        if not self.at:
            self.struck = request.method, request.path
        return not self.at


@functools.cache
def _commands():
    """Return each command with its parser, which are slow to make."""
    found = {}
    for entry in importlib.metadata.entry_points(group='openstack.tenancy.v1'):
        name = entry.name.replace('_', ' ')
        command = entry.load()(None, None)
        command.cmd_name = name
        found[name.removeprefix('tenancy ')] = (
            command,
            command.get_parser(name),
        )
    return found


class _Terminal(io.StringIO):
    """Someone who thinks for a while, and then agrees."""

    def __init__(self, seconds):
        super().__init__()
        self._seconds, self.is_asking, self.was_asked = seconds, False, False

    def isatty(self):
        return self._seconds is not None

    def readline(self):
        self.is_asking = self.was_asked = True
        kernel.Event().wait(self._seconds)
        self.is_asking = False
        return 'y\n'


class Shell:
    """It has what a command uses of OpenStackClient's shell."""

    def __init__(
        self, world, name, flags, mishap=None, thinks_for=None, block=None
    ):
        self._world, self.name, self.flags = world, name, flags
        self._block = block or {}
        self.mishap, self.on_exit = mishap, lambda: None
        self.stdin = _Terminal(thinks_for)
        self.stdout, self.stderr = io.StringIO(), io.StringIO()
        self.options = argparse.Namespace(cloud=None, region_name=None)
        # Some clouds are slow enough for a lock to need renewing.
        self._latency = world.rng.choice((0.02, 0.02, 0.1, 1))
        self.process = kernel.Process(world.kernel, self._main)

    def __repr__(self):
        words = self.name, *self.flags, str(self._block or '')
        return f'[{self.process.pid}] {" ".join(words).strip()}'

    @property
    def rows(self):
        return json.loads(self.stdout.getvalue() or '[]')

    def prepare_to_run_command(self, _command):
        """The login is made on first use."""

    def _main(self):
        login = v3.Password(
            services.URLS['identity'],
            user_id='admin',
            password='secret',
            project_id=self._world.cloud.admin.id,
        )
        self.cloud = cloud_region.CloudRegion(
            'simulated',
            config={'interface': 'public', 'tenancy': self._block},
            session=session.Session(
                login, _Network(self._send), timeout=60, user_agent='test'
            ),
        )
        prototype, parser = _commands()[self.name]
        command = copy.copy(prototype)
        command.app = self
        self.process.end(command.run(parser.parse_args(self.flags)))
        self.on_exit()

    def _send(self, request):
        world, process = self._world, self.process
        if process.exit_code is not None:
            raise kernel.greenlet.GreenletExit
        mishap = self.mishap and self.mishap.strikes(request)
        mishap = self.mishap.name if mishap else None
        status, lands = FAULTS.get(mishap, (None, True))
        replies, arrived = [], kernel.Event()

        def arrive():
            if lands:
                replies.append(world.send(request, self))
            if mishap:
                world.note(f'[{process.pid}] {mishap} at {request[1:3]}')
            for later, number in enumerate(SIGNALS.get(mishap, ())):
                world.kernel.after(
                    later * self._latency,
                    functools.partial(process.signal, number),
                )
            if mishap in PAUSES:
                process.pause(PAUSES[mishap])
            arrived.set()

        delay = world.rng.random() * self._latency
        world.kernel.after(60 if mishap == 'hang' else delay, arrive)
        arrived.wait()
        if mishap not in FAULTS:
            return replies[0]
        if not status:
            raise requests.ConnectionError(mishap)
        return services.Refusal(status, mishap).reply


class _Network(requests.Session):
    def __init__(self, send):
        super().__init__()
        self._send = send

    def request(self, method, url, headers, params=None, data=None, **_):
        address, _, query = url.partition('?')
        service = address.removeprefix('http://').partition('.')[0]
        request = services.Request(
            service,
            method,
            address.removeprefix(services.URLS[service]),
            dict(urllib.parse.parse_qsl(query)) | (params or {}),
            msgspec.json.decode(data) if data else None,
            headers.get('X-Auth-Token', ''),
            headers.get('X-OpenStack-Nova-API-Version')
            or headers.get('X-OpenStack-Ironic-API-Version'),
        )
        response = requests.Response()
        response.status_code, body = self._send(request)
        response.url, response.encoding = url, 'utf-8'
        response.raw = io.BytesIO(msgspec.json.encode(body) if body else b'')
        response.request = requests.Request(method, url, headers)
        response.headers['Content-Type'] = 'application/json'
        if body and 'token' in body:
            token = body['token']['project']['id']
            response.headers['X-Subject-Token'] = token
        return response
