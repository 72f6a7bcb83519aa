"""Reading Ironic's node list whole.

The scheduler filter shares this, so it takes any way of making a GET and
imports nothing that nova-scheduler lacks.
"""

from collections.abc import Callable, Iterator, Mapping
import itertools
from typing import Any
import urllib.parse

from osc_tenancy import errors

# The first version with lessees, and with the filter that the probe uses.
MICROVERSION = '1.65'
# Every path that this module asks for starts with this.
PATH_PREFIX = '/v1'
OWNERSHIP_FIELDS = 'uuid', 'owner', 'lessee', 'driver_internal_info'

_PAGE = 1000
_MARKERS_TO_TRY = 20

# Takes a path with its query; raises ServiceError.
Get = Callable[[str], Any]


def shows_everything(get: Get) -> bool:
    """Ask for another project's nodes, which takes the right to list all.

    A plain listing would not tell: it silently leaves hidden nodes out.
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
    get: Get, fields: tuple[str, ...], **filters: str
) -> Iterator[dict[str, Any]]:
    # Ironic's "next" link drops most filters, so the query is sent anew.
    query = {'fields': ','.join(fields), 'limit': _PAGE, **filters}
    seen: dict[str, None] = {}
    page = get(_path(query))
    while True:
        for node in page['nodes']:
            if node['uuid'] not in seen:
                seen[node['uuid']] = None
                yield node
        if not page.get('next'):
            return
        page = _page_after(get, query, reversed(seen))


def one_node(
    get: Get, identity: str, fields: tuple[str, ...]
) -> dict[str, Any] | None:
    name = urllib.parse.quote(identity, safe='')
    try:
        node: dict[str, Any] = get(
            f'{PATH_PREFIX}/nodes/{name}?fields={",".join(fields)}'
        )
    except errors.ServiceError as error:
        if error.status == 404:
            return None
        raise
    return node


def has_automatic_lessee(node: Mapping[str, Any]) -> bool:
    internal = node.get('driver_internal_info') or {}
    if node['lessee'] and 'Redacted' in str(internal.get('content')):
        raise errors.PartialView(
            'Ironic hides driver_internal_info from this login, so a granted '
            'lessee cannot be told from an automatic one. Allow it '
            'baremetal:node:get:driver_internal_info.'
        )
    return bool(node['lessee'] and internal.get('automatic_lessee'))


def _page_after(
    get: Get, query: dict[str, Any], newest_first: Iterator[str]
) -> Any:
    # A marker must exist, and its node may have been deleted just now.
    for marker in itertools.islice(newest_first, _MARKERS_TO_TRY):
        try:
            return get(_path(query | {'marker': marker}))
        except errors.ServiceError as error:
            if error.status != 404:
                raise
    raise errors.PartialView(
        'Nodes were deleted faster than Ironic could list them. Try again.'
    )


def _path(query: dict[str, Any]) -> str:
    return f'{PATH_PREFIX}/nodes?{urllib.parse.urlencode(query)}'
