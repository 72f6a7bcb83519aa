"""The filter's requests to Ironic, made as the [ironic] user of nova.conf.

This uses keystoneauth directly, since nova-scheduler may lack ironicclient.
"""

from __future__ import annotations

import email.utils
import math
import time
from typing import Any

from keystoneauth1 import discover, exceptions, loading
from oslo_config import cfg

from osc_tenancy import errors
from osc_tenancy.cloud import node_list


class IronicClient:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        auth = loading.load_auth_from_conf_options(conf, 'ironic')
        self._session = loading.load_session_from_conf_options(
            conf, 'ironic', auth=auth
        )
        # Retries would make a scheduling request wait beyond its timeout.
        self._adapter = loading.load_adapter_from_conf_options(
            conf,
            'ironic',
            session=self._session,
            auth=auth,
            connect_retries=0,
            status_code_retries=0,
        )
        self._last_date = math.inf

    def clock(self) -> float:
        """Return the time of Ironic's last reply, or ours if that is earlier.

        Too early a time only makes the filter read more changes.
        """
        return min(self._last_date, time.time())

    def get(self, seconds: float, path: str) -> Any:
        """Return the JSON at a path, or raise ``ServiceError``."""
        deadline = time.monotonic() + seconds
        # The session's timeout also applies to a login and to discovery, which
        # a timeout on the request would not.
        self._session.timeout = seconds
        try:
            url = self._v1_url() + path.removeprefix(node_list.PATH_PREFIX)
            if (remaining := deadline - time.monotonic()) <= 0:
                raise errors.ServiceError('Ironic is too slow')
            self._session.timeout = remaining
            response = self._adapter.get(
                url,
                # Another thread may change the session's timeout meanwhile.
                timeout=remaining,
                headers={
                    'X-OpenStack-Ironic-API-Version': node_list.MICROVERSION
                },
            )
            if date := email.utils.parsedate_tz(response.headers.get('Date')):
                self._last_date = email.utils.mktime_tz(date)
            return response.json()
        except (exceptions.ClientException, ValueError) as error:
            status = getattr(error, 'http_status', None)
            raise errors.ServiceError(f'Ironic: {error}', status) from error

    def _v1_url(self) -> str:
        url = str(self._adapter.get_endpoint())
        if discover.EndpointData(url).api_version:
            return url.rstrip('/')
        # The adapter could run discovery too, but it would hide the cause of a
        # failure and try again. The session caches the version document.
        found = discover.get_discovery(self._session, url).url_for('1')
        if not found:
            raise errors.ServiceError(
                f'Ironic at {url} does not offer API version 1'
            )
        return found.rstrip('/')
