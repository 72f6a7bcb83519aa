"""The Neutron API, which Nova asks even about a server with no network."""

import typing

from neutron import server
from neutron.common import config

from . import middleware


def load() -> typing.Any:
    return server.boot_server(lambda: config.load_paste_app('neutron'))


ACTIONS: middleware.Actions = {}
