"""Ironic, through python-ironicclient."""

import datetime
import re
import shlex
from typing import Any

from ironicclient.v1 import client

from osc_tenancy import errors
from osc_tenancy.cloud import node_list
from osc_tenancy.cloud.login import Endpoint, Login
from osc_tenancy.core.state import evidence
from osc_tenancy.core.state.snapshot import Instance, Node

_FIELDS = (
    *node_list.OWNERSHIP_FIELDS,
    'name',
    'traits',
    'instance_uuid',
    'instance_info',
)
# The names and UUIDs that a node can have. Ironic would take anything else,
# such as 'detail' or '..', for another route of its API.
_NODE_IDENTITY = re.compile(r'(?!\.+$|detail$)[\w.~-]+', re.ASCII)


class Ironic:
    def __init__(self, endpoint: Endpoint) -> None:
        self._channel = endpoint.channel
        self._client = client.Client(
            endpoint_override=endpoint.url,
            session=endpoint.channel,
            os_ironic_api_version=node_list.MICROVERSION,
            max_retries=0,
        )

    @classmethod
    def with_whole_view(cls, login: Login) -> 'Ironic':
        """Use the login as it is, or else rescoped to the system."""
        problem = 'Ironic still refuses it'
        for system_scope in False, True:
            auth = login.rescoped(system_scope='all') if system_scope else None
            ironic = cls(login.endpoint('baremetal', auth))
            try:
                if node_list.shows_everything(ironic._get):
                    return ironic
            except errors.ServiceError as error:
                if not system_scope or error.status != 401:
                    raise
                problem = 'Keystone refuses'
        raise errors.PartialView(
            'This login sees only part of Ironic, so nothing was judged or '
            f'written. It needs the system scope, and {problem}. Give '
            '--baremetal-cloud a second credential, or run (with "member" '
            'for "reader" to heal traits too): '
            f'{grant_command(login, "reader")}'
        )

    def nodes(self) -> list[Node]:
        return [_node(raw) for raw in node_list.each_node(self._get, _FIELDS)]

    def unchanged_since(self, moment: str) -> set[str]:
        """Return the nodes whose records have not changed since a time."""
        # The moment is given in whole seconds, rounded down.
        limit = datetime.datetime.fromisoformat(moment).timestamp() + 1
        return {
            raw['uuid']
            # Ironic gives its timestamps only with all the other fields.
            for raw in node_list.each_node(self._get, (), detail='true')
            if (changed := raw['updated_at'] or raw['created_at'])
            and datetime.datetime.fromisoformat(changed).timestamp() < limit
        }

    def node(self, identity: str) -> Node | None:
        if not _NODE_IDENTITY.fullmatch(identity):
            return None
        raw = node_list.one_node(self._get, identity, _FIELDS)
        return _node(raw) if raw else None

    def add_trait(self, node: str, trait: str) -> None:
        self._channel.despite_conflicts(
            lambda: self._client.node.add_trait(node, trait)
        )

    def remove_trait(self, node: str, trait: str) -> None:
        try:
            self._channel.despite_conflicts(
                lambda: self._client.node.remove_trait(node, trait)
            )
        except errors.ServiceError as error:
            # Ironic answers 404 if the trait is already gone, but also if the
            # node has no conductor. Reading the node tells which.
            now = self.node(node) if error.status == 404 else None
            if not now or trait in now.traits:
                raise

    def _get(self, path: str) -> Any:
        response = self._client.http_client.raw_request('GET', path)
        return self._channel.decode(response, dict[str, Any])


def grant_command(login: Login, role: str) -> str:
    user = shlex.quote(login.token.user_id or '')
    return f'openstack role add --user {user} --system all {role}'


def _node(raw: dict[str, Any]) -> Node:
    automatic = node_list.has_automatic_lessee(raw)
    return Node(
        uuid=raw['uuid'],
        name=raw['name'],
        owner=raw['owner'] or None,
        lessee=raw['lessee'] or None,
        automatic_lessee=automatic,
        traits=frozenset(raw['traits']),
        instance=_instance(raw, automatic) if raw['instance_uuid'] else None,
    )


def _instance(raw: dict[str, Any], automatic_lessee: bool) -> Instance:
    # Ironic takes any JSON as instance_info, so its shape is not certain.
    info = raw['instance_info'] or {}
    traits = info.get('traits')
    return Instance(
        raw['instance_uuid'],
        evidence.occupant(
            info.get('project_id'), raw['lessee'] if automatic_lessee else None
        ),
        frozenset(map(str, traits if isinstance(traits, list) else ())),
    )
