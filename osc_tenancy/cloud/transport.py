"""The keystoneauth session that every client library sends requests through.

Retries and error messages are here, so they are the same for all services.
"""

from collections.abc import Callable
import contextlib
import html
import logging
import re
import threading
from typing import Any, TypeVar

from keystoneauth1 import exceptions as ksa_exceptions
from keystoneauth1 import plugin, session
import msgspec
import requests
import tenacity

from osc_tenancy import errors

LOG = logging.getLogger(__name__)
T = TypeVar('T')

_ATTEMPTS = 4
_CONFLICT_ATTEMPTS = 6
_LONGEST_DETAIL = 200
_BACKOFF = tenacity.wait_exponential_jitter(initial=0.2, max=4, jitter=0.3)


class Channel(session.Session):
    """A session with one service. Every failure is a ``ServiceError``.

    Writes are retried as well as reads. That is safe because each write is
    idempotent, is guarded by a Placement generation, or creates something
    under a unique name.
    """

    def __init__(
        self,
        service: str,
        base: session.Session,
        auth: plugin.BaseAuthPlugin,
        request_id: str,
        stopping: threading.Event,
    ) -> None:
        super().__init__(
            auth=auth,
            session=base.session,
            verify=base.verify,
            cert=base.cert,
            timeout=base.timeout,
            app_name='osc-tenancy',
        )
        self.service = service
        self._base = base
        self._request_id = request_id
        self._stopping = stopping
        self._login_lock = threading.Lock()

    def request(  # type: ignore[override]
        self, url: str, method: str, **kwargs: Any
    ) -> requests.Response:
        if kwargs.get('authenticated') is False:
            # The auth plugin is logging in to Keystone with this request. It
            # expects keystoneauth's own exceptions, so do not translate them.
            return self._base.request(url, method, **kwargs)
        return self._send_with_retries(url, method, kwargs)

    def version_document(self, url: str) -> requests.Response:
        """Fetch the list of API versions that a service offers at a URL."""
        # The root of Keystone answers 300 Multiple Choices on success.
        return self._send_with_retries(
            url,
            'GET',
            {
                # This names the URL in errors; the request goes to ``url``.
                'endpoint_override': url.rstrip('/'),
                'headers': {'Accept': 'application/json'},
            },
            first_error_status=301,
        )

    def despite_conflicts(self, action: Callable[[], T]) -> T:
        """Run an action, and run it again if it fails with 409 Conflict.

        Ironic answers 409 for a locked node, and Placement for a stale
        generation. The whole action is repeated so that it can read again.
        """
        return self._retrying(
            lambda error: error.status == 409, _CONFLICT_ATTEMPTS
        )(action)

    def decode(self, response: requests.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=shape)
        except msgspec.DecodeError as error:
            raise errors.ServiceError(
                f'{self.service} sent a reply that makes no sense: {error}'
            ) from error

    def _send_with_retries(
        self,
        url: str,
        method: str,
        kwargs: dict[str, Any],
        first_error_status: int = 300,
    ) -> requests.Response:
        kwargs |= {
            'raise_exc': False,
            'allow_reauth': False,
            # Keep bodies out of the debug log: large ones are slow to log, and
            # a node's instance_info holds its tenant's data.
            'log': False,
            'global_request_id': self._request_id,
        }
        retrying = self._retrying(
            lambda error: error.transient or error.status == 401, _ATTEMPTS
        )
        return retrying(self._send, url, method, kwargs, first_error_status)

    def _retrying(
        self, worth_it: Callable[[errors.ServiceError], bool], attempts: int
    ) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda e: isinstance(e, errors.ServiceError) and worth_it(e)
            ),
            wait=_BACKOFF,
            stop=tenacity.stop_any(
                tenacity.stop_after_attempt(attempts),
                # A request that times out is tried once more, but not twice.
                tenacity.stop_after_delay(1.5 * (self.timeout or 0) + 1),
                tenacity.stop_when_event_set(self._stopping),
            ),
            before_sleep=tenacity.before_sleep_log(LOG, logging.INFO),
            reraise=True,
        )

    def _send(
        self,
        url: str,
        method: str,
        kwargs: dict[str, Any],
        first_error_status: int,
    ) -> requests.Response:
        what = f'{method} {url.partition("?")[0]}'
        # After Ctrl-C, reads stop at once but writes in progress may finish.
        if method == 'GET' and self._stopping.is_set():
            raise errors.ServiceError('the run was stopped')
        try:
            token = self.get_token()
            response = super().request(url, method, **kwargs)
        except ksa_exceptions.HttpError as error:
            raise errors.ServiceError(
                f'Could not log in for {self.service}: {error}',
                error.http_status,
            ) from error
        except ksa_exceptions.ClientException as error:
            raise errors.ServiceError(
                f'{self.service} at {kwargs.get("endpoint_override")} did not '
                f'answer {what}: {_root_cause(error)}'
            ) from error
        status = response.status_code
        LOG.debug('%s %s: %s', method, response.url, status)
        if status == 401:
            # A revoked token fails in many threads at once. Only the first one
            # discards it, so that they all share a single new login.
            with (
                self._login_lock,
                contextlib.suppress(ksa_exceptions.ClientException),
            ):
                if self.get_token() == token:
                    self.invalidate()
        if status == 406:  # The service lacks the microversion.
            raise errors.ServiceError(
                f'{self.service} is too old for osc-tenancy: '
                f'{_detail(response)}',
                status,
            )
        if status >= first_error_status:
            raise errors.ServiceError(
                f'{self.service} answered {status} to {what}: '
                f'{_detail(response)}',
                status,
            )
        if response.content and 'json' not in response.headers.get(
            'Content-Type', ''
        ):
            raise errors.ServiceError(
                f'{self.service} answered {what} with a page that is not JSON'
            )
        return response


class DiscoverySession(session.Session):
    """Sends keystoneauth's version discovery through a ``Channel``.

    On an ordinary session, keystoneauth hides why discovery failed, tries
    other URLs and then guesses. Here a failed request is retried like any
    other, and then ends discovery with a ``ServiceError``.
    """

    def __init__(self, channel: Channel) -> None:
        # The auth plugin caches the version documents that the login fetched.
        super().__init__(auth=channel.auth, session=channel.session)
        self._channel = channel

    def request(  # type: ignore[override]
        self, url: str, method: str, **kwargs: Any
    ) -> requests.Response:
        return self._channel.version_document(url)


def unless_missing(action: Callable[[], T]) -> T | None:
    """Return the result of an action, or None if it fails with 404."""
    try:
        return action()
    except errors.ServiceError as error:
        if error.status == 404:
            return None
        raise


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _detail(response: requests.Response) -> str:
    """Extract the message from the body of an error reply.

    Each service nests it differently in JSON, Ironic encodes it as JSON twice,
    and a proxy sends HTML.
    """
    found: Any = response.text
    with contextlib.suppress(ValueError, LookupError):
        while not isinstance(found, str) or found.lstrip().startswith('{'):
            if isinstance(found, str):
                found = msgspec.json.decode(found)
            elif isinstance(found, list):
                found = found[0]
            elif isinstance(found, dict):
                named = {'detail', 'faultstring', 'message'} & found.keys()
                found = (
                    found[min(named)]
                    if named
                    else next(iter(found.values()), '')
                )
            else:
                found = str(found)
    words = html.unescape(re.sub('<[^>]*>', ' ', str(found))).split()
    return ' '.join(words)[:_LONGEST_DETAIL] or response.reason
