"""Listing Ironic's nodes without missing any.

Both the commands and the scheduler filter use this. So the caller supplies the
function that makes a GET, and nothing is imported that nova-scheduler lacks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
import functools
import itertools
from typing import Any
import urllib.parse

from osc_tenancy import errors

# The first microversion with the lessee field and the ?project= filter.
MICROVERSION = '1.65'
# Every path that this module asks for starts with this.
PATH_PREFIX = '/v1'
OWNERSHIP_FIELDS = 'uuid', 'owner', 'lessee', 'driver_internal_info'
# The longest page that Ironic gives by default.
PAGE = 1000

_MARKERS_TO_TRY = 20

# Takes a path with its query string. Returns the JSON or raises ServiceError.
Get = Callable[[str], Any]
# Takes a node, or None for the start of the list. Returns the page after it.
PageAfter = Callable[['str | None'], Any]
# Fetches pages in advance, as pages_ahead.py does. Takes a PageAfter and the
# UUIDs on the previous page. Returns the next page if it has it, or else None.
Ahead = Callable[[PageAfter, list[str]], Any]


class Redacted(errors.PartialView):
    """Ironic hides a field that is needed from this login."""


def shows_everything(get: Get) -> bool:
    """Return whether this login may list the nodes of every project.

    A plain listing would not tell, because Ironic silently leaves out hidden
    nodes. But it answers 403 if such a login filters by another project.
    """
    try:
        get(
            _path(
                {'project': 'osc-tenancy-probe', 'limit': 1, 'fields': 'uuid'}
            )
        )
    except errors.ServiceError as error:
        if error.status == 403:
            return False
        raise
    return True


def each_node(
    get: Get,
    fields: tuple[str, ...],
    ahead: Ahead = lambda _page_after, _listed: None,
    /,
    **filters: str,
) -> Iterator[dict[str, Any]]:
    # Ironic's "next" link drops most filters, so build each page's URL here.
    query: dict[str, Any] = {'limit': PAGE, **filters}
    if fields:
        query['fields'] = ','.join(fields)

    def page_after(marker: str | None) -> Any:
        return get(_path(query | {'marker': marker} if marker else query))

    seen: dict[str, None] = {}  # A set of UUIDs that keeps their order.
    page = ahead(page_after, []) or page_after(None)
    while True:
        for node in page['nodes']:
            if node['uuid'] not in seen:
                seen[node['uuid']] = None
                yield node
        if not page.get('next'):
            return
        listed = [node['uuid'] for node in page['nodes']]
        page = ahead(page_after, listed) or _next(page_after, reversed(seen))


def one_node(
    get: Get, identity: str, fields: tuple[str, ...] = ()
) -> dict[str, Any] | None:
    """Return these fields of a node, or all of them if none is named."""
    path = f'{PATH_PREFIX}/nodes/{urllib.parse.quote(identity, safe="")}'
    if fields:
        path += f'?fields={",".join(fields)}'
    return errors.unless_missing(lambda: get(path))


def last_updated(
    get: Get, count: int, whole: bool
) -> tuple[list[dict[str, Any]], bool]:
    """Return the last nodes by ``updated_at``, and if there may be more."""
    query = {
        'sort_key': 'updated_at',
        'sort_dir': 'desc',
        'limit': count,
    }
    shown = (
        {'detail': True} if whole else {'fields': ','.join(OWNERSHIP_FIELDS)}
    )
    page = get(_path(query | shown))
    return page['nodes'], bool(page.get('next'))


def first_updated(get: Get) -> dict[str, Any] | None:
    """Return the whole of the node that sorts first by ``updated_at``."""
    page = get(_path({'sort_key': 'updated_at', 'limit': 1, 'detail': True}))
    return next(iter(page['nodes']), None)


def has_node(get: Get, uuid: str) -> bool:
    """Return whether a node exists, even if this login may not read it.

    Ironic answers 404 for a hidden node, but takes it as a paging marker.
    """
    path = _path({'marker': uuid, 'limit': 1, 'fields': 'uuid'})
    return errors.unless_missing(lambda: get(path)) is not None


def has_automatic_lessee(node: Mapping[str, Any]) -> bool:
    """Return whether Ironic marks the lessee as set by a deployment.

    The mark can outlive its lessee, and then applies to the next one.
    """
    internal = node.get('driver_internal_info') or {}
    # Ironic puts a notice under this one key in place of what it hides.
    if node['lessee'] and internal.keys() == {'content'}:
        raise Redacted(
            'Ironic hides driver_internal_info from this login, so a granted '
            'lessee cannot be told from an automatic one. Allow it '
            'baremetal:node:get:driver_internal_info.'
        )
    return bool(internal.get('automatic_lessee'))


def _next(page_after: PageAfter, newest_first: Iterator[str]) -> Any:
    # Ironic answers 404 if the node used as the paging marker has just been
    # deleted. The node before it then serves as the marker.
    for marker in itertools.islice(newest_first, _MARKERS_TO_TRY):
        page = errors.unless_missing(functools.partial(page_after, marker))
        if page is not None:
            return page
    raise errors.PartialView(
        'Nodes were deleted faster than Ironic could list them. Try again.'
    )


def _path(query: dict[str, Any]) -> str:
    return f'{PATH_PREFIX}/nodes?{urllib.parse.urlencode(query)}'
