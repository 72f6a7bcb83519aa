"""Ironic's nodes. python-ironicclient makes the writes.

Ironic's policy has a rule each for listing nodes, reading one, showing its
internal details and writing its traits, and any may depend on the node. So
each answer is checked for a refusal, which Ironic often disguises, and the
first refusal moves the run to the system scope.
"""

from collections.abc import Callable
import datetime
import functools
import re
import shlex
import threading
from typing import Any, NamedTuple

from ironicclient.v1 import client

from osc_tenancy import errors
from osc_tenancy.cloud import node_list, transport
from osc_tenancy.cloud.login import Login
from osc_tenancy.cloud.pages_ahead import PagesAhead
from osc_tenancy.cloud.run import Run
from osc_tenancy.core.state import evidence
from osc_tenancy.core.state.snapshot import Child, Instance, Node

_FIELDS = (
    *node_list.OWNERSHIP_FIELDS,
    'name',
    'traits',
    'instance_uuid',
    'instance_info',
    'provision_state',
    'provision_updated_at',
    'maintenance',
    'resource_class',
)
# The first microversion with child nodes.
_WITH_CHILDREN = '1.83'
# With more parents than this, one listing of every node is quicker.
_MOST_PARENTS_ONE_BY_ONE = 200
# The names and UUIDs that a node can have. Ironic would take anything else,
# such as 'detail' or '..', for another route of its API.
_NODE_IDENTITY = re.compile(r'(?!\.+$|detail$)[\w.~-]{1,255}', re.ASCII)


class _Right(NamedTuple):
    """Something that Ironic's policy may refuse."""

    refusal: str
    rules: str
    # The role on the system that has this right by default.
    role: str = 'reader'


_LIST = _Right(
    'This login sees only part of Ironic, so nothing was judged or written.',
    'baremetal:node:list_all',
)
_READ = _Right(
    'Ironic lists nodes that it does not let this login read.',
    'baremetal:node:get',
)
_READ_DETAILS = _Right(
    'Ironic hides driver_internal_info from this login, so a granted lessee '
    'cannot be told from an automatic one.',
    'baremetal:node:get:driver_internal_info',
)
_WRITE = _Right(
    'Ironic does not let this login write traits, which --traits off does '
    'without.',
    'baremetal:node:get, baremetal:node:traits:set and '
    'baremetal:node:traits:delete',
    'member',
)

_HAND_OVER = _Right(
    "Ironic does not let this login change a node's owner or lessee.",
    'baremetal:node:update:owner and baremetal:node:update:lessee',
    'member',
)


class _Refused(Exception):
    def __init__(self, right: _Right) -> None:
        super().__init__(right.refusal)
        self.right = right


class _Api:
    """Ironic as one token sees it. Every refusal is a ``_Refused``."""

    def __init__(self, channel: transport.Channel) -> None:
        self._channel = channel
        self._client = client.Client(
            endpoint_override=channel.url,
            session=channel,
            os_ironic_api_version=channel.service.microversion,
            max_retries=0,
        )

    @functools.cached_property
    def lists_everything(self) -> bool:
        return node_list.shows_everything(self.get)

    def require_whole_list(self) -> None:
        if not self.lists_everything:
            raise _Refused(_LIST)

    def nodes(self, ahead: node_list.Ahead) -> list[Node]:
        listed = node_list.each_node(self.get, _FIELDS, ahead, sort_key='uuid')
        return [_node(raw) for raw in listed]

    def node(self, identity: str) -> Node | None:
        raw = self._read(identity, _FIELDS, _READ)
        return _node(raw) if raw else None

    def children(self, **filters: str) -> list[Child]:
        get = functools.partial(self.get, microversion=_WITH_CHILDREN)
        listed = node_list.each_node(get, (*_FIELDS, 'parent_node'), **filters)
        try:
            return [
                Child(_node(raw), raw['parent_node'])
                for raw in listed
                if raw['parent_node']
            ]
        except errors.ServiceError as error:
            if error.status != 406:  # This Ironic is too old to have any.
                raise
            return []

    def set_trait(self, node: str, trait: str, present: bool) -> None:
        manager = self._client.node
        write = manager.add_trait if present else manager.remove_trait
        try:
            self._channel.despite_conflicts(lambda: write(node, trait))
        except errors.ServiceError as error:
            if error.status == 403:
                raise _Refused(_WRITE) from error
            if error.status != 404:
                raise
            # Ironic answers 404 if the trait is already gone, and if the node
            # is hidden, deleted or without a conductor. A read tells which.
            now = self._read(node, ('uuid', 'traits'), _WRITE)
            if not now or (trait in now['traits']) != present:
                raise

    def update(self, node: str, fields: dict[str, str | None]) -> None:
        patch = [
            {'op': 'add', 'path': f'/{field}', 'value': value}
            if value
            else {'op': 'remove', 'path': f'/{field}'}
            for field, value in fields.items()
        ]
        try:
            self._channel.despite_conflicts(
                lambda: self._client.node.update(node, patch)
            )
        except errors.ServiceError as error:
            if error.status == 403:
                raise _Refused(_HAND_OVER) from error
            if error.status == 404:
                # This raises a refusal if the node is hidden, and not gone.
                self._read(node, ('uuid',), _HAND_OVER)
            raise

    def get(self, path: str, microversion: str | None = None) -> Any:
        return self._channel.call('GET', path, microversion=microversion)

    def _read(
        self, identity: str, fields: tuple[str, ...], right: _Right
    ) -> dict[str, Any] | None:
        """Return a node, or None only if it is proven not to exist."""
        # A node that cannot be read and yet exists is hidden, or was enrolled
        # between the two requests. A second round tells which.
        for _ in range(2):
            try:
                raw = node_list.one_node(self.get, identity, fields)
            except errors.ServiceError as error:
                if error.status == 403:
                    raise _Refused(right) from error
                raise
            if raw or not self._exists(identity):
                return raw
        raise _Refused(right)

    def _exists(self, identity: str) -> bool:
        if evidence.UUID.fullmatch(identity.lower()):
            return node_list.has_node(self.get, identity.lower())
        listed = node_list.each_node(self.get, ('uuid', 'name'))
        return any(raw['name'] == identity for raw in listed)


class Ironic:
    def __init__(self, login: Login) -> None:
        self._login = login
        self._api = _Api(login.channel(transport.IRONIC))
        self._lock = threading.Lock()
        self._system_tried = False
        self._system_roles: list[str] = []
        # Why no role on the system would help this login, if none would.
        self._obstacle: str | None = None

    @classmethod
    def with_whole_view(cls, login: Login) -> Ironic:
        """Use the login as it is, or else rescoped to the system."""
        ironic = cls(login)
        ironic._call(_Api.require_whole_list)
        return ironic

    def nodes(self, run: Run, likely: Callable[[], list[str]]) -> list[Node]:
        """List every node, sooner if ``likely`` gives most of their UUIDs."""

        def listing(api: _Api) -> list[Node]:
            with run.threads(run.concurrency) as pool:
                return api.nodes(PagesAhead(pool, likely))

        return self._call(listing)

    def children(
        self, run: Run, parents: list[str], project: str | None
    ) -> list[Child]:
        """Return these nodes' children, and any of this project's."""
        queries = [{'parent_node': parent} for parent in parents]
        if len(parents) > _MOST_PARENTS_ONE_BY_ONE:
            queries = [{'include_children': 'true'}]
        elif project:
            queries.append({'include_children': 'true', 'project': project})
        listings = run.map(
            lambda query: self._call(lambda api: api.children(**query)),
            queries,
        )
        return [*dict.fromkeys(child for each in listings for child in each)]

    def properties(self) -> dict[str, dict[str, object]]:
        listed = node_list.each_node(self._api.get, ('uuid', 'properties'))
        return {raw['uuid']: raw['properties'] or {} for raw in listed}

    def unchanged_since(self, moment: str) -> set[str]:
        """Return the nodes whose records have not changed since a time."""
        # The moment is given in whole seconds, rounded down.
        limit = datetime.datetime.fromisoformat(moment).timestamp() + 1
        return {
            raw['uuid']
            # Ironic gives its timestamps only with all the other fields.
            for raw in node_list.each_node(self._api.get, (), detail='true')
            if (changed := raw['updated_at'] or raw['created_at'])
            and datetime.datetime.fromisoformat(changed).timestamp() < limit
        }

    def node(self, identity: str) -> Node | None:
        if not _NODE_IDENTITY.fullmatch(identity):
            return None
        return self._call(lambda api: api.node(identity))

    def add_trait(self, node: str, trait: str) -> None:
        self._call(lambda api: api.set_trait(node, trait, True))

    def remove_trait(self, node: str, trait: str) -> None:
        self._call(lambda api: api.set_trait(node, trait, False))

    def update(self, node: str, fields: dict[str, str | None]) -> None:
        self._call(lambda api: api.update(node, fields))

    def _call[T](self, action: Callable[[_Api], T]) -> T:
        """Run an action, and again in the system scope if it is refused."""
        while True:
            api = self._api
            try:
                return action(api)
            except _Refused as refused:
                # Many threads may be refused at once. Only one logs in.
                with self._lock:
                    if not self._system_tried:
                        self._try_the_system()
                        self._system_tried = True
                if self._api is api:
                    raise self._explain(refused.right) from refused

    def _try_the_system(self) -> None:
        login = self._login
        if login.token.system_scoped:
            self._system_roles = login.token.role_names or []
            return
        if not login.can_be_rescoped:
            self._obstacle = (
                'Keystone never gives the system scope to an application '
                'credential or a trust.'
            )
            return
        auth = login.rescoped(system_scope='all')
        channel = login.channel(transport.IRONIC, auth)
        try:
            token = channel.log_in()
        except transport.ErrorReply as error:
            if error.status == 403:
                self._obstacle = (
                    'Keystone refuses to rescope its token to the system, as '
                    'it does with [token]allow_rescope_scoped_token = False: '
                    f'{transport.detail(error.response).rstrip(".")}.'
                )
            # With 401, Keystone says that the user has no role there.
            elif error.status != 401:
                raise
            return
        self._system_roles = token.role_names or []
        if (system := _Api(channel)).lists_everything:
            self._api = system

    def _explain(self, right: _Right) -> errors.TenancyError:
        policy = f"allow it {right.rules} in Ironic's policy"
        roles = {role.lower() for role in self._system_roles}
        a_role_helps = not self._obstacle and right.role not in roles
        if self._obstacle:
            rest = (
                f'{self._obstacle} Give --baremetal-cloud a clouds.yaml entry '
                f'with "system_scope: all" and the role {right.role}, or '
                f'{policy}.'
            )
        elif a_role_helps:
            hint = ' (with "member" for "reader" to heal traits too)'
            rest = (
                f'Keystone gives its user no role {right.role} on the system. '
                'Give --baremetal-cloud a second credential, or run'
                f'{hint if right.role == "reader" else ""}: '
                f'{grant_command(self._login, right.role)}'
            )
        else:
            rest = (
                f'Ironic refuses even the role {right.role} on the system, so '
                f'{policy}.'
            )
        message = f'{right.refusal} {rest}'
        if right.role == 'reader':
            return errors.PartialView(message)
        # A caller takes 403 to mean that granting the role is the remedy.
        return errors.ServiceError(message, 403 if a_role_helps else 401)


def grant_command(login: Login, role: str) -> str:
    user = shlex.quote(login.token.user_id or '')
    return f'openstack role add --user {user} --system all {role}'


def _node(raw: dict[str, Any]) -> Node:
    try:
        automatic = node_list.has_automatic_lessee(raw)
    except node_list.Redacted as error:
        raise _Refused(_READ_DETAILS) from error
    return Node(
        uuid=raw['uuid'],
        name=raw['name'],
        owner=raw['owner'] or None,
        lessee=raw['lessee'] or None,
        automatic_lessee=automatic,
        traits=frozenset(raw['traits']),
        instance=_instance(raw, automatic) if raw['instance_uuid'] else None,
        state=raw['provision_state'],
        maintenance=raw['maintenance'],
        resource_class=raw['resource_class'],
    )


def _instance(raw: dict[str, Any], automatic_lessee: bool) -> Instance:
    # Ironic takes any JSON as instance_info, so its shape is not certain.
    info = raw['instance_info'] or {}
    traits, since = info.get('traits'), raw['provision_updated_at']
    return Instance(
        raw['instance_uuid'],
        evidence.occupant(
            info.get('project_id'), raw['lessee'] if automatic_lessee else None
        ),
        frozenset(map(str, traits if isinstance(traits, list) else ())),
        since and datetime.datetime.fromisoformat(since),
    )
