"""A reverse proxy that records, delays and breaks requests to a sandbox."""

from collections import abc
import contextlib
import dataclasses
import enum
import functools
import http.client
import http.server
import itertools
import json
import socket
import ssl
import sys
import threading
import time
import typing
import urllib.parse

from requests import structures

from tools.sandbox import config, control_plane


class Fault(enum.Enum):
    BAD_REQUEST = enum.auto()
    UNAUTHORIZED = enum.auto()
    CONFLICT = enum.auto()
    TOO_MANY = enum.auto()
    ERROR = enum.auto()
    UNAVAILABLE = enum.auto()
    HTML_ERROR = enum.auto()
    HTML_OK = enum.auto()
    #: Forward, then send half of the reply's body.
    CUT_BODY = enum.auto()
    #: Neither forward nor answer.
    HANG = enum.auto()
    #: Forward, then close the connection.
    LOST_REPLY = enum.auto()
    #: Forward, then answer 400 all the same.
    FALSE_REFUSAL = enum.auto()
    #: Close the connection without forwarding.
    DROP = enum.auto()


@dataclasses.dataclass(frozen=True)
class Request:
    #: A key of ``Proxy.urls``.
    service: str
    method: str
    #: With the query string.
    path: str
    headers: abc.Mapping[str, str]
    body: bytes

    @property
    def is_write(self) -> bool:
        login = self.method == 'POST' and '/auth/tokens' in self.path
        return self.method not in ('GET', 'HEAD') and not login


class Reply(typing.NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


type Hook = abc.Callable[[Request], Fault | Reply | None]


class Proxy:
    """A proxy for all four services. Clients reach it by using its ``env``.

    ``hook`` sees each request before it is forwarded, in that connection's
    own thread, and may return a fault to inject or a reply to give instead.
    A service's connections go in turn to it and to its ``second_workers`` URL.
    """

    def __init__(
        self,
        box: control_plane.ControlPlane,
        delay: float = 0.0,
        tls: ssl.SSLContext | None = None,
        second_workers: abc.Mapping[str, str] | None = None,
    ) -> None:
        self._tls, self._second_workers = tls, second_workers or {}
        self.delay = delay
        self.hook: Hook | None = None
        self.requests: list[Request] = []
        self.urls: dict[str, str] = {}
        self._box = box
        self._cleanups = contextlib.ExitStack()
        self._in_flight = 0
        self._landed = threading.Condition()

    @property
    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.is_write]

    def drain(self) -> None:
        """Wait for the requests under way, which outlive a killed client."""
        with self._landed:
            self._landed.wait_for(lambda: not self._in_flight)

    @contextlib.contextmanager
    def relaying(self) -> abc.Iterator[None]:
        with self._landed:
            self._in_flight += 1
        try:
            yield
        finally:
            with self._landed:
                self._in_flight -= 1
                self._landed.notify_all()

    def __enter__(self) -> typing.Self:
        # Each service gets its own port, and sees the client's Host header.
        # The links in its replies therefore lead back to the proxy.
        scheme = 'https' if self._tls else 'http'
        for service, url in self._box.urls.items():
            upstream = urllib.parse.urlsplit(url)
            second = urllib.parse.urlsplit(
                self._second_workers.get(service, url)
            )
            workers = itertools.cycle([upstream.netloc, second.netloc])
            server = _Server(
                functools.partial(_Handler, self, service, workers),
                self._tls,
            )
            self._cleanups.callback(server.close)
            self.urls[service] = (
                f'{scheme}://127.0.0.1:{server.server_port}{upstream.path}'
            )
        self.clouds_yaml = self._box.home / f'clouds-{server.server_port}.yaml'
        self._cleanups.callback(self.clouds_yaml.unlink, missing_ok=True)
        self.env = config.write_clouds(
            self.clouds_yaml,
            self.urls['identity'],
            **{
                f'{service}_endpoint_override': url
                for service, url in self.urls.items()
            },
        )
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._cleanups.close()


def json_error(status: int, message: str, *headers: tuple[str, str]) -> Reply:
    """Return an error in the form that Keystone gives it."""
    title = http.HTTPStatus(status).phrase
    error = {'code': status, 'title': title, 'message': message}
    body = json.dumps({'error': error}).encode()
    return Reply(
        status, [('Content-Type', 'application/json'), *headers], body
    )


def _html_page(status: int, title: str) -> Reply:
    body = f'<html>\n<body>\n<h1>{title}</h1>\n</body>\n</html>\n'.encode()
    return Reply(status, [('Content-Type', 'text/html')], body)


_CANNED = {
    Fault.BAD_REQUEST: json_error(400, 'The request was not accepted.'),
    Fault.UNAUTHORIZED: json_error(
        401, 'The request you have made requires authentication.'
    ),
    Fault.CONFLICT: json_error(409, 'Another request got there first.'),
    Fault.TOO_MANY: json_error(429, 'The rate limit was exceeded.'),
    Fault.ERROR: json_error(500, 'An unexpected error occurred.'),
    Fault.UNAVAILABLE: json_error(503, 'The service is unavailable.'),
    Fault.HTML_ERROR: _html_page(502, '502 Bad Gateway'),
    Fault.HTML_OK: _html_page(200, 'Down for maintenance'),
}
_HOP_BY_HOP = {
    'connection',
    'content-length',
    'keep-alive',
    'transfer-encoding',
}


class _Server(http.server.ThreadingHTTPServer):
    """Starts serving at once, and disconnects its clients when closed."""

    request_queue_size = 1024

    def __init__(
        self,
        handler: abc.Callable[..., _Handler],
        tls: ssl.SSLContext | None,
    ) -> None:
        super().__init__(('127.0.0.1', 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self._clients: set[socket.socket] = set()
        threading.Thread(
            target=self.serve_forever, args=[0.02], daemon=True
        ).start()

    @typing.override
    def finish_request(self, request: typing.Any, address: typing.Any) -> None:
        self._clients.add(request)
        try:
            super().finish_request(request, address)
        finally:
            self._clients.discard(request)

    @typing.override
    def handle_error(self, request: typing.Any, address: typing.Any) -> None:
        # Tests kill their clients on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for client in self._clients.copy():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _Handler(http.server.BaseHTTPRequestHandler):
    """Relays one client connection over one upstream connection."""

    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def __init__(
        self,
        proxy: Proxy,
        service: str,
        workers: abc.Iterator[str],
        *args: typing.Any,
    ) -> None:
        self._proxy = proxy
        self._service = service
        self._upstream = http.client.HTTPConnection(next(workers))
        with contextlib.closing(self._upstream):
            super().__init__(*args)

    def _relay(self) -> None:
        request = Request(
            self._service,
            self.command,
            self.path,
            structures.CaseInsensitiveDict(self.headers.items()),
            self.rfile.read(int(self.headers.get('Content-Length', 0))),
        )
        self._proxy.requests.append(request)
        with self._proxy.relaying():
            self._answer(request)

    def _answer(self, request: Request) -> None:
        hook = self._proxy.hook
        fault = hook(request) if hook else None
        time.sleep(self._proxy.delay)

        if fault is None:
            self._send(self._forward(request))
        elif isinstance(fault, Reply):
            self._send(fault)
        elif fault in _CANNED:
            self._send(_CANNED[fault])
        elif fault is Fault.FALSE_REFUSAL:
            self._forward(request)
            self._send(_CANNED[Fault.BAD_REQUEST])
        else:
            self.close_connection = True
            if fault is Fault.CUT_BODY:
                self._send(self._forward(request), cut=True)
            elif fault is Fault.LOST_REPLY:
                self._forward(request)
            elif fault is Fault.HANG:
                self.rfile.read()

    do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = _relay

    def _forward(self, request: Request) -> Reply:
        self._upstream.request(
            request.method, request.path, request.body or None, request.headers
        )
        reply = self._upstream.getresponse()
        headers = [
            (name, value)
            for name, value in reply.getheaders()
            if name.lower() not in _HOP_BY_HOP
        ]
        return Reply(reply.status, headers, reply.read())

    def _send(self, reply: Reply, cut: bool = False) -> None:
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            self.send_header(name, value)
        self.send_header('Content-Length', str(len(reply.body)))
        self.end_headers()
        if self.command != 'HEAD':
            self.wfile.write(
                reply.body[: len(reply.body) // 2] if cut else reply.body
            )
