"""The Neutron API, which Nova asks even about a server with no network."""

import typing

from neutron import server
from neutron.common import config
from neutron.services.segments import db as segments
from neutron_lib import context

from . import middleware


def load() -> typing.Any:
    return server.boot_server(lambda: config.load_paste_app('neutron'))


def connect(host: str, segment: str) -> None:
    """Record that a host is wired to a segment, as its agent would report."""
    admin = context.get_admin_context()
    segments.update_segment_host_mapping(admin, host, {segment})


ACTIONS: middleware.Actions = {'connect': connect}
