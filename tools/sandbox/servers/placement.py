"""The Placement API."""

import typing

from placement import wsgi

from . import middleware


def load() -> typing.Any:
    return wsgi.init_application()


ACTIONS: middleware.Actions = {}
