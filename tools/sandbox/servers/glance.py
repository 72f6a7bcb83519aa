"""The Glance API."""

import typing

from glance.common import wsgi_app

from . import middleware


def load() -> typing.Any:
    return wsgi_app.init_app()


ACTIONS: middleware.Actions = {}
