"""Serve a WSGI application, with keep-alive, on an inherited socket."""

import socket
import sys
from wsgiref import types

from cheroot import wsgi


class _Server(wsgi.Server):
    keep_alive_conn_limit = None

    def __init__(
        self, app: types.WSGIApplication, listener: socket.socket
    ) -> None:
        super().__init__(
            listener.getsockname(),
            app,
            server_name='127.0.0.1',
            numthreads=32,
            request_queue_size=1024,
            # Closing an idle connection races with the client's next request.
            timeout=24 * 3600,
        )
        self._listener = listener

    def bind(self, *args: object) -> socket.socket:
        self.socket = self._listener
        return self._listener


def serve(app: types.WSGIApplication, fd: int) -> None:
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, fd)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    eventlet = sys.modules.get('eventlet')
    if eventlet and eventlet.patcher.is_monkey_patched('thread'):
        from eventlet import wsgi as green_wsgi

        green_wsgi.server(listener, app, log_output=False)
    else:
        _Server(app, listener).safe_start()
