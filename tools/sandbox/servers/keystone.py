"""The Keystone API."""

import typing

from keystone.server import wsgi


def load() -> typing.Any:
    return wsgi.initialize_public_application()


def forget() -> None:
    """Drop what was cached from rows that have since been deleted."""
    # Keystone must be configured before these are imported.
    from keystone.assignment import core as assignment
    from keystone.common import cache

    cache.CACHE_REGION.invalidate()
    assignment.COMPUTED_ASSIGNMENTS_REGION.invalidate()


ACTIONS = {'forget': forget}
