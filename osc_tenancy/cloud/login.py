"""Logging in to Keystone, and finding the endpoint of each service."""

import shlex
from typing import Any, NamedTuple, override

from keystoneauth1 import access, discover, identity, plugin, session
from keystoneauth1 import exceptions as ksa_exceptions
from keystoneauth1.identity import v3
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
# The API version that must be in a service's URL. Ironic and Placement need no
# discovery: ironicclient adds /v1 itself, and Placement has no versioned URL.
_API_VERSIONS = {'identity': (3, 0), 'compute': (2, 1)}


class Endpoint(NamedTuple):
    """A service's URL, and the session to send its requests through."""

    channel: transport.Channel
    url: str

    def newest_microversion(self, service_type: str) -> tuple[int, int]:
        """Ask the service for the highest microversion that it supports."""
        found = _discover(self, service_type, with_microversions=True)
        if not found.max_microversion:
            raise errors.ServiceError(
                f'{self.channel.service} at {self.url} does not say which '
                'microversions it supports.'
            )
        major, minor = found.max_microversion
        return int(major), int(minor)


class Login:
    """One clouds.yaml entry, logged in to Keystone."""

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
            # By default only 10 connections to a host are kept, and each extra
            # one logs a warning. Several thread pools can use a host at once.
            adapter.init_poolmanager(len(_NAMES), 2 * run.concurrency + 2)
        self.token: access.AccessInfo = auth.get_access(self._session)

    @property
    def cloud_identity(self) -> str:
        """Return Keystone's service ID and the region, as "ID/region".

        Plans and journals record this so that they are never applied to
        another cloud. Unlike a URL or a clouds.yaml name, it is the same for
        every user and interface.
        """
        catalog = self.token.service_catalog
        keystone = catalog.get_endpoints_data(service_type='identity')
        service_ids = {
            e.service_id for found in keystone.values() for e in found
        }
        region = self._region.get_region_name('compute') or min(
            self._regions('compute'), default=''
        )
        return f'{min(filter(None, service_ids), default="")}/{region}'

    @property
    def can_be_rescoped(self) -> bool:
        """Keystone ties application credentials and trusts to one project."""
        token = self.token
        return not token.trust_scoped and not (
            isinstance(token, access.AccessInfoV3)
            and token.application_credential_id
        )

    def rescoped(
        self, project_id: str | None = None, system_scope: str | None = None
    ) -> identity.BaseIdentityPlugin:
        """Return the same user's login to another project, or the system."""
        return _Rescoped(self._auth, self._session, project_id, system_scope)

    def with_password(
        self, user_id: str, password: str, project_id: str
    ) -> plugin.BaseAuthPlugin:
        return identity.V3Password(
            auth_url=self._auth.auth_url or '',
            user_id=user_id,
            password=password,
            project_id=project_id,
        )

    def endpoint(
        self, service_type: str, auth: plugin.BaseAuthPlugin | None = None
    ) -> Endpoint:
        """Find a service, to be called with this login or with ``auth``."""
        channel = self.channel(service_type, self._run, auth)
        endpoint = Endpoint(channel, self._url(service_type).rstrip('/'))
        if service_type not in _API_VERSIONS:
            return endpoint
        found = _discover(endpoint, service_type, self.token.project_id)
        return Endpoint(channel, str(found.url).rstrip('/'))

    def channel(
        self,
        service_type: str,
        run: Run,
        auth: plugin.BaseAuthPlugin | None = None,
    ) -> transport.Channel:
        return transport.Channel(
            _NAMES[service_type],
            self._session,
            auth or self._auth,
            run,
            '' if auth or service_type == 'baremetal' else self._if_forbidden,
        )

    @property
    def _if_forbidden(self) -> str:
        """Say how to get past the default policy of all but Ironic."""
        token = self.token
        if 'admin' in map(str.lower, token.role_names or ()):
            return ''
        lead = 'This login lacks the role admin.'
        if not self.can_be_rescoped:
            return (
                f'{lead} An application credential or a trust keeps the roles '
                'that it was made with, so make one with that role.'
            )
        user, project = (
            shlex.quote(each or '')
            for each in (token.user_id, token.project_id)
        )
        return (
            f'{lead} Run: openstack role add --user {user} --project '
            f'{project} admin'
        )

    def _url(self, service_type: str) -> str:
        """Return the endpoint override, or else the URL in the catalog."""
        region = self._region
        if override := region.get_endpoint(service_type):
            return str(override)
        region_name = region.get_region_name(service_type) or None
        regions = self._regions(service_type)
        # All regions share Keystone's projects, so any Keystone will do.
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


class _Rescoped(identity.V3Token):
    """Trades a login's token for one of the same user in another scope."""

    def __init__(
        self,
        original: identity.BaseIdentityPlugin,
        base: session.Session,
        project_id: str | None,
        system_scope: str | None,
    ) -> None:
        self._original, self._base = original, base
        self._renewing = False
        # keystoneauth adds /v3 to an auth_url that lacks it.
        super().__init__(
            auth_url=original.auth_url or '',
            token='',
            project_id=project_id,
            system_scope=system_scope,
        )

    @override
    def get_auth_ref(self, session: session.Session) -> access.AccessInfoV3:
        if self._renewing:
            # A rescoped token expires with the token that it came from, and
            # is usually revoked with it. So renew the original token first.
            self._original.invalidate()
        token = self._original.get_token(self._base) or ''
        self.auth_methods = [v3.TokenMethod(token=token)]
        self._renewing = True
        return super().get_auth_ref(session)


def _discover(
    endpoint: Endpoint,
    service_type: str,
    project_id: str | None = None,
    with_microversions: bool = False,
) -> discover.EndpointData:
    """Have keystoneauth find the API version that osc-tenancy speaks.

    If the URL already names that version, this makes no request unless the
    microversions are wanted too.
    """
    major, minor = version = _API_VERSIONS[service_type]
    problem = (
        f'{endpoint.channel.service} at {endpoint.url} does not offer API '
        f'version {major}.{minor}'
    )
    given = discover.EndpointData(endpoint.url, service_type=service_type)
    try:
        found = given.get_versioned_data(
            transport.DiscoverySession(endpoint.channel),
            # Given no ID, keystoneauth takes whatever follows the version for
            # the project. That also covers an override with %(project_id)s.
            project_id=project_id
            if endpoint.url.endswith(f'/{project_id}')
            else None,
            discover_versions=with_microversions,
            min_version=version,
            max_version=f'{major}.latest',
        )
    except ksa_exceptions.DiscoveryFailure as error:
        raise errors.ServiceError(f'{problem}: {error}') from error
    # keystoneauth keeps the URL as it is if the reply lists no versions.
    if not discover.version_match(version, found.api_version or (0, 0)):
        raise errors.ServiceError(f'{problem}: it lists no versions.')
    return found
