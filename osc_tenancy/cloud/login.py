"""Logging in to Keystone, and opening a channel to each service."""

import shlex
from typing import override

from keystoneauth1 import access, discover, identity, session
from keystoneauth1 import exceptions as ksa_exceptions
from keystoneauth1.identity import v3
from openstack.config import cloud_region

from osc_tenancy import errors
from osc_tenancy.cloud.run import Run
from osc_tenancy.cloud.transport import KEYSTONE, Channel, Service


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
        _keep_connections(self._session, 2 * run.concurrency + 2)
        self._urls: dict[Service, str] = {}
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
    ) -> identity.BaseIdentityPlugin:
        return identity.V3Password(
            auth_url=self._auth.auth_url or '',
            user_id=user_id,
            password=password,
            project_id=project_id,
        )

    def channel(
        self,
        service: Service,
        auth: identity.BaseIdentityPlugin | None = None,
        run: Run | None = None,
    ) -> Channel:
        """Open a channel, by default with this login and for its run."""
        if service not in self._urls:
            self._urls[service] = self._base_url(service)
        return self._channel(service, self._urls[service], auth, run)

    def _channel(
        self,
        service: Service,
        url: str,
        auth: identity.BaseIdentityPlugin | None = None,
        run: Run | None = None,
    ) -> Channel:
        return Channel(
            service,
            url,
            self._session,
            auth or self._auth,
            run or self._run,
            self._how_to_become_admin()
            if service.needs_admin and not auth
            else '',
        )

    def _how_to_become_admin(self) -> str:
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

    def _base_url(self, service: Service) -> str:
        """Return the URL that the paths of a service's requests follow."""
        url = self._listed_url(service).rstrip('/')
        if not service.url_version:
            return url.removesuffix(service.path_prefix)
        found = _discover(self._channel(service, url), self.token.project_id)
        return str(found.url).rstrip('/')

    def _listed_url(self, service: Service) -> str:
        """Return the endpoint override, or else the URL in the catalog."""
        region, service_type = self._region, service.type
        if override := region.get_endpoint(service_type):
            return str(override)
        region_name = region.get_region_name(service_type) or None
        regions = self._regions(service_type)
        # All regions share Keystone's projects, so any Keystone will do.
        if not region_name and len(regions) > 1 and service != KEYSTONE:
            raise errors.TenancyError(
                f'{service.name} runs in several regions '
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
                f'The catalog has no way to {service.name}: {error}. '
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
        # Whether the original token must be renewed before the next trade. It
        # is kept while Keystone is merely down, to clean up and unlock with.
        self._is_spent = False
        # keystoneauth adds /v3 to an auth_url that lacks it.
        super().__init__(
            auth_url=original.auth_url or '',
            token='',
            project_id=project_id,
            system_scope=system_scope,
        )

    @override
    def get_auth_ref(self, session: session.Session) -> access.AccessInfoV3:
        if self._is_spent:
            self._original.invalidate()
            self._is_spent = False
        token = self._original.get_token(self._base) or ''
        self.auth_methods = [v3.TokenMethod(token=token)]
        try:
            access_info = super().get_auth_ref(session)
        except ksa_exceptions.Unauthorized, ksa_exceptions.NotFound:
            self._is_spent = True
            raise
        # A rescoped token expires with the token that it came from, and is
        # usually revoked with it.
        self._is_spent = True
        return access_info


def newest_microversion(channel: Channel) -> tuple[int, int]:
    """Ask a service for the highest microversion that it supports."""
    found = _discover(channel, with_microversions=True)
    if not found.max_microversion:
        raise errors.ServiceError(
            f'{channel.service.name} at {channel.url} does not say which '
            'microversions it supports.'
        )
    major, minor = found.max_microversion
    return int(major), int(minor)


def _keep_connections(base: session.Session, count: int) -> None:
    """Keep this many connections to each host open.

    The default is 10, and each further one is dropped with a warning.
    """
    adapter = session.TCPKeepAliveAdapter(
        pool_maxsize=count,
        tls_ciphers=base.tls_ciphers,
        tls_min_version=base.tls_min_version,
    )
    for scheme in 'http://', 'https://':
        base.session.get_adapter(scheme).close()
        base.session.mount(scheme, adapter)


def _discover(
    channel: Channel,
    project_id: str | None = None,
    with_microversions: bool = False,
) -> discover.EndpointData:
    """Have keystoneauth find the API version that osc-tenancy speaks.

    If the URL already names that version, this makes no request unless the
    microversions are wanted too. On a plain session, keystoneauth would hide a
    failed request and guess. It does not catch a channel's errors.
    """
    service, url = channel.service, channel.url
    assert service.url_version, f'{service.name} has no version in its URL'
    major, minor = version = service.url_version
    problem = (
        f'{service.name} at {url} does not offer API version {major}.{minor}'
    )
    given = discover.EndpointData(url, service_type=service.type)
    try:
        found = given.get_versioned_data(
            channel,
            # Given no ID, keystoneauth takes whatever follows the version for
            # the project. That also covers an override with %(project_id)s.
            project_id=project_id if url.endswith(f'/{project_id}') else None,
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
