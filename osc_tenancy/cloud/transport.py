"""The keystoneauth session that every client library sends requests through.

Retries and error messages are here, so they are the same for all services.
"""

from collections.abc import Callable
import contextlib
import datetime
import email.utils
import functools
import html
import logging
import re
import threading
from typing import Any, override

from keystoneauth1 import exceptions as ksa_exceptions
from keystoneauth1 import plugin, session
import msgspec
import requests
import tenacity

from osc_tenancy import errors
from osc_tenancy.cloud.run import Run

LOG = logging.getLogger(__name__)

_ATTEMPTS = 4
_CONFLICT_ATTEMPTS = 6
_LONGEST_DETAIL = 200
_BACKOFF = tenacity.wait_exponential_jitter(multiplier=0.2, max=4, jitter=0.3)
# A service that says when to come back gets more tries, within these bounds.
_INVITED_ATTEMPTS = 10
_LONGEST_WAIT = 60
_LONGEST_TOTAL_WAIT = 180
_MALFORMED = ValueError, RecursionError


class ErrorReply(errors.ServiceError):
    """A service, or something in front of it, answered with an error."""

    def __init__(self, message: str, response: requests.Response) -> None:
        super().__init__(message, response.status_code)
        self.response = response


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
        run: Run,
        if_forbidden: str = '',
    ) -> None:
        """``if_forbidden`` is the remedy to add to the message of a 403."""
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
        self._run = run
        self._if_forbidden = if_forbidden
        self._login_lock = threading.Lock()

    @override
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

    def log_in(self) -> None:
        """Get a token now, and take Keystone's first refusal as final."""
        self._retrying(lambda error: error.transient, _ATTEMPTS)(self._token)

    def despite_faults[T](self, action: Callable[[], T]) -> T:
        """Run an action, and again after a passing fault or a stale token."""
        return self._retrying(
            lambda error: error.transient or error.status == 401, _ATTEMPTS
        )(action)

    def despite_conflicts[T](self, action: Callable[[], T]) -> T:
        """Run an action, and run it again if it fails with 409 Conflict.

        Ironic answers 409 for a locked node, and Placement for a stale
        generation. The whole action is repeated so that it can read again.
        """
        return self._retrying(
            lambda error: error.status == 409, _CONFLICT_ATTEMPTS
        )(action)

    def decode[T](self, response: requests.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=shape)
        except _MALFORMED as error:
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
            'global_request_id': self._run.request_id,
        }
        send = functools.partial(
            self._send, url, method, kwargs, first_error_status
        )
        with self._run.requesting():
            return self.despite_faults(send) if self._run.retries else send()

    def _retrying(
        self, worth_it: Callable[[errors.ServiceError], bool], attempts: int
    ) -> tenacity.Retrying:
        return retrying(
            lambda e: isinstance(e, errors.ServiceError) and worth_it(e),
            self.timeout or 0,
            self._run.stopping,
            attempts,
        )

    def _token(self) -> str | None:
        try:
            return self.get_token()
        except ksa_exceptions.ClientException as error:
            raise self._failed_login(error) from error

    def _failed_login(self, error: Exception) -> errors.ServiceError:
        lead = f'Could not log in for {self.service}: Keystone'
        if (response := _reply(error)) is None:
            return errors.ServiceError(
                f'{lead} gave no token: {_root_cause(error)}'
            )
        return ErrorReply(
            f'{lead} answered {response.status_code}: {detail(response)}',
            response,
        )

    def _send(
        self,
        url: str,
        method: str,
        kwargs: dict[str, Any],
        first_error_status: int,
    ) -> requests.Response:
        what = f'{method} {url.partition("?")[0]}'
        # The process would otherwise wait for reads that nobody needs.
        if method == 'GET' and self._run.stopping.is_set():
            raise errors.ServiceError('the run was stopped')
        token = self._token()
        if method != 'GET':
            self._run.require_lock()
        try:
            response = super().request(url, method, **kwargs)
        except ksa_exceptions.HttpError as error:
            # Another thread has just discarded the token.
            raise self._failed_login(error) from error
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
                f'{detail(response)}',
                status,
            )
        if status >= first_error_status:
            message = (
                f'{self.service} answered {status} to {what}: '
                f'{detail(response)}'
            )
            if status == 403 and self._if_forbidden:
                message = f'{message.rstrip(".")}. {self._if_forbidden}'
            raise ErrorReply(message, response)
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

    @override
    def request(  # type: ignore[override]
        self, url: str, method: str, **kwargs: Any
    ) -> requests.Response:
        return self._channel.version_document(url)


def retrying(
    worth_it: Callable[[BaseException], bool],
    timeout: float,
    stopping: threading.Event,
    attempts: int = _ATTEMPTS,
) -> tenacity.Retrying:
    """Return the retry policy. It honours Retry-After, and ``stopping``."""

    def invited(state: tenacity.RetryCallState) -> float | None:
        error = state.outcome.exception() if state.outcome else None
        return retry_after(error)

    def wait(state: tenacity.RetryCallState) -> float:
        # The backoff's jitter keeps the threads from all returning at once.
        return min(invited(state) or 0, _LONGEST_WAIT) + _BACKOFF(state)

    def stop(state: tenacity.RetryCallState) -> bool:
        most = attempts if invited(state) is None else _INVITED_ATTEMPTS
        busy_for = (state.seconds_since_start or 0) - state.idle_for
        return (
            state.attempt_number >= most
            or state.idle_for >= _LONGEST_TOTAL_WAIT
            # A request that times out is tried once more, but not twice.
            or busy_for >= 1.5 * timeout + 1
            or stopping.is_set()
        )

    def sleep(seconds: float) -> None:
        if stopping.wait(seconds):
            raise errors.ServiceError('the run was stopped')

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(worth_it),
        wait=wait,
        stop=stop,
        sleep=sleep,
        before_sleep=tenacity.before_sleep_log(LOG, logging.INFO),
        reraise=True,
    )


def retry_after(error: BaseException | None) -> float | None:
    """Return the seconds that a busy service asked us to wait, if it did."""
    response = _reply(error)
    if response is None or response.status_code not in (429, 503):
        return None
    value = response.headers.get('Retry-After', '').strip()
    if re.fullmatch(r'[0-9]+(\.[0-9]+)?', value):
        return float(value)
    if not (then := _http_date(value)):
        return None
    # The service's clock set the date, and ours may differ from it.
    now = _http_date(response.headers.get('Date', ''))
    now = now or datetime.datetime.now(datetime.UTC)
    return max((then - now).total_seconds(), 0)


def unless_missing[T](action: Callable[[], T]) -> T | None:
    """Return the result of an action, or None if it fails with 404."""
    try:
        return action()
    except errors.ServiceError as error:
        if error.status == 404:
            return None
        raise


def _reply(error: BaseException | None) -> requests.Response | None:
    if isinstance(error, ErrorReply | ksa_exceptions.HttpError):
        return error.response
    return None


def _http_date(text: str) -> datetime.datetime | None:
    try:
        moment = email.utils.parsedate_to_datetime(text)
    except ValueError, OverflowError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC)


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def detail(response: requests.Response) -> str:
    """Extract the message from the body of an error reply.

    Each service nests it differently in JSON, Ironic encodes it as JSON twice,
    and a proxy sends HTML.
    """
    found: Any = response.text
    with contextlib.suppress(*_MALFORMED, LookupError):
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
