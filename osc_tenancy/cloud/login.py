"""Tokens, endpoints and connections for one run."""

from typing import Any, NamedTuple

from keystoneauth1 import access, identity, plugin, session
from keystoneauth1 import exceptions as ksa_exceptions
from openstack.config import cloud_region

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.run import Run

_NAMES = {
    'identity': 'Keystone',
    'baremetal': 'Ironic',
    'compute': 'Nova',
    'placement': 'Placement',
}


class Endpoint(NamedTuple):
    channel: transport.Channel
    url: str


class Login:
    def __init__(self, region: cloud_region.CloudRegion, run: Run) -> None:
        self._region, self._run = region, run
        self._session = region.get_session()
        auth = self._session.auth
        if not isinstance(auth, identity.BaseIdentityPlugin):
            raise errors.TenancyError(
                'These commands need a Keystone login, to list the projects.'
            )
        self._auth = auth
        self._session.additional_headers['X-OpenStack-Request-ID'] = (
            run.request_id
        )
        for scheme in 'http://', 'https://':
            adapter: Any = self._session.session.get_adapter(scheme)
            # Readers of several kinds can share one service.
            adapter.init_poolmanager(len(_NAMES), 2 * run.concurrency + 2)
        self.token: access.AccessInfo = auth.get_access(self._session)

    @property
    def cloud_identity(self) -> str:
        """Name the cloud in a way that no URL, login or alias changes."""
        catalog = self.token.service_catalog
        keystone = catalog.get_endpoints_data(service_type='identity')
        service_ids = {
            e.service_id for found in keystone.values() for e in found
        }
        region = self._region.get_region_name('compute') or min(
            self._regions('compute'), default=''
        )
        return f'{min(filter(None, service_ids), default="")}/{region}'

    def endpoint(
        self, service_type: str, system_scope: bool = False
    ) -> Endpoint:
        auth: plugin.BaseAuthPlugin = self._auth
        if system_scope:
            auth = _SystemScope(self._auth, self._session)
        channel = transport.Channel(
            _NAMES[service_type],
            self._session,
            auth,
            self._run.request_id,
            self._run.stopping,
        )
        return Endpoint(channel, self._url(service_type).rstrip('/'))

    def _url(self, service_type: str) -> str:
        region = self._region
        if override := region.get_endpoint(service_type):
            return str(override)
        region_name = region.get_region_name(service_type) or None
        regions = self._regions(service_type)
        if not region_name and len(regions) > 1 and service_type != 'identity':
            raise errors.TenancyError(
                f'{_NAMES[service_type]} runs in several regions '
                f'({", ".join(sorted(regions))}): give --os-region-name.'
            )
        try:
            url = self.token.service_catalog.url_for(
                service_type=service_type,
                interface=region.get_interface(service_type) or 'public',
                region_name=region_name,
                service_name=region.get_service_name(service_type),
            )
        except ksa_exceptions.EndpointNotFound as error:
            raise errors.TenancyError(
                f'The catalog has no way to {_NAMES[service_type]}: {error}. '
                f'Add an endpoint, or set {service_type}_endpoint_override.'
            ) from error
        return str(url)

    def _regions(self, service_type: str) -> set[str]:
        found = self.token.service_catalog.get_endpoints_data(
            service_type=service_type
        )
        return {e.region_name or '' for each in found.values() for e in each}


class _SystemScope(identity.V3Token):
    """The same user's token, rescoped whenever the original is renewed."""

    def __init__(
        self, original: identity.BaseIdentityPlugin, base: session.Session
    ) -> None:
        self._original, self._base = original, base
        super().__init__(
            auth_url=identity_v3(original.auth_url or ''),
            token='',
            system_scope='all',
        )

    def get_auth_ref(self, session: session.Session) -> access.AccessInfoV3:
        method: Any = self.auth_methods[0]
        if method.token:
            # Whatever ended this token has ended the one it came from.
            self._original.invalidate()
        method.token = self._original.get_token(self._base)
        return super().get_auth_ref(session)


def identity_v3(url: str) -> str:
    return url.rstrip('/').removesuffix('/v2.0').removesuffix('/v3') + '/v3'
