"""The one way to send a request: a ``Channel`` to each service.

``Channel.call`` sends any request and decodes the reply. A channel is also the
keystoneauth session of its service's client library, and of version discovery.
So every request has the same retries, error messages and check of the lock.
"""

from collections.abc import Callable, Mapping
import contextlib
import datetime
import email.utils
import functools
import html
import logging
import re
import threading
from typing import Any, NamedTuple, override

from keystoneauth1 import access, identity, session
from keystoneauth1 import exceptions as ksa_exceptions
import msgspec
from openstack import exceptions as sdk_exceptions
import requests
import tenacity

from osc_tenancy import errors
from osc_tenancy.cloud import node_list
from osc_tenancy.cloud.run import Run

LOG = logging.getLogger(__name__)

_ATTEMPTS = 4
_CONFLICT_ATTEMPTS = 6
_LONGEST_DETAIL = 200
_BACKOFF = tenacity.wait_exponential_jitter(multiplier=0.2, max=4, jitter=0.3)
# A service that says when to come back gets more tries, within these bounds.
_RETRY_AFTER_ATTEMPTS = 10
_LONGEST_WAIT = 60
_LONGEST_TOTAL_WAIT = 180


class Service(NamedTuple):
    name: str
    #: Its type in Keystone's catalog.
    type: str
    #: What a request asks for, unless it needs a later one.
    microversion: str | None = None
    #: The API version that its URL must name. Discovery finds such a URL.
    url_version: tuple[int, int] | None = None
    #: The API version that every path starts with, so its URL must not.
    path_prefix: str = ''
    #: Whether its default policy wants the role admin for our requests.
    needs_admin: bool = True


KEYSTONE = Service('Keystone', 'identity', url_version=(3, 0))
# 2.53 is the first microversion that identifies hypervisors by UUID. Stay
# below 2.88, from which Nova makes an RPC call for each hypervisor it lists.
NOVA = Service('Nova', 'compute', '2.53', url_version=(2, 1))
PLACEMENT = Service('Placement', 'placement', '1.39')
IRONIC = Service(
    'Ironic',
    'baremetal',
    node_list.MICROVERSION,
    path_prefix=node_list.PATH_PREFIX,
    needs_admin=False,
)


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
        service: Service,
        url: str,
        base: session.Session,
        auth: identity.BaseIdentityPlugin,
        run: Run,
        if_forbidden: str = '',
    ) -> None:
        """``if_forbidden`` is the remedy to add to the message of a 403."""
        super().__init__(auth=auth, session=base.session, timeout=base.timeout)
        self.service, self.url = service, url
        # The auth plugin logs in through the session that asks it for a token,
        # and expects keystoneauth's own exceptions. So a plain session, and
        # not this one, does the sending.
        self._sender = session.Session(
            auth=auth,
            session=base.session,
            verify=base.verify,
            cert=base.cert,
            timeout=base.timeout,
            app_name='osc-tenancy',
            additional_headers={'X-OpenStack-Request-ID': run.request_id},
        )
        self._auth, self._run = auth, run
        self._if_forbidden = if_forbidden
        self._login_lock = threading.Lock()

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, object] | None = None,
        microversion: str | None = None,
        headers: Mapping[str, str] | None = None,
        shape: Any = dict[str, Any],
    ) -> Any:
        """Send a request, and return the reply's JSON, decoded as ``shape``.

        A write whose reply has no body returns None.
        """
        response = self.request(
            path,
            method,
            json=body,
            params=query,
            headers={'Accept': 'application/json', **(headers or {})},
            microversion=microversion or self.service.microversion,
            microversion_service_type=self.service.type,
        )
        if method != 'GET' and not response.content:
            return None
        return self.decode(response, shape)

    @override
    def request(  # type: ignore[override]
        self, url: str, method: str, **kwargs: Any
    ) -> requests.Response:
        # Version discovery asks to go without a token. It gets one anyway,
        # because some front ends let nothing through without.
        is_discovery = kwargs.pop('authenticated', None) is False
        kwargs |= {
            'endpoint_override': self.url,
            'raise_exc': False,
            'allow_reauth': False,
            # Keep bodies out of the debug log: large ones are slow to log, and
            # a node's instance_info holds its tenant's data.
            'log': False,
        }
        send = functools.partial(self._send, url, method, kwargs, is_discovery)
        with self._run.requesting():
            return self.despite_faults(send) if self._run.retries else send()

    def log_in(self) -> access.AccessInfo:
        """Get a token now, and take Keystone's first refusal as final."""
        retry = self._retrying(lambda error: error.transient, _ATTEMPTS)
        return retry(self._token)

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
        except (ValueError, RecursionError) as error:
            raise errors.ServiceError(
                f'{self.service.name} sent a reply that makes no sense: '
                f'{error}'
            ) from error

    def _retrying(
        self, worth_it: Callable[[errors.ServiceError], bool], attempts: int
    ) -> tenacity.Retrying:
        return retrying(
            lambda e: isinstance(e, errors.ServiceError) and worth_it(e),
            self.timeout or 0,
            self._run.stopping,
            attempts,
        )

    def _token(self) -> access.AccessInfo:
        try:
            return self._auth.get_access(self._sender)
        except ksa_exceptions.ClientException as error:
            raise self._failed_login(error) from error

    def _failed_login(self, error: Exception) -> errors.ServiceError:
        lead = f'Could not log in for {self.service.name}: Keystone'
        if (response := _reply(error)) is None:
            return errors.ServiceError(
                f'{lead} gave no token: {_root_cause(error)}'
            )
        message = f'{lead} answered {response.status_code}: {detail(response)}'
        if response.status_code == 404:
            # The caller would take that to say that its own object is gone.
            return errors.ServiceError(message, 401)
        return ErrorReply(message, response)

    def _send(
        self, url: str, method: str, kwargs: dict[str, Any], is_discovery: bool
    ) -> requests.Response:
        """Make one try at a request."""
        what = f'{method} {url.partition("?")[0]}'
        # The process would otherwise wait for reads that nobody needs.
        if method == 'GET' and self._run.stopping.is_set():
            raise errors.ServiceError('the run was stopped')
        token = self._token().auth_token
        if method != 'GET':
            self._run.require_lock()
        try:
            response = self._sender.request(url, method, **kwargs)
        except ksa_exceptions.HttpError as error:
            # Only a login raises this. There was one because another thread
            # has just discarded the token.
            raise self._failed_login(error) from error
        except ksa_exceptions.ClientException as error:
            raise errors.ServiceError(
                f'{self.service.name} at {self.url} did not answer {what}: '
                f'{_root_cause(error)}'
            ) from error
        status = response.status_code
        LOG.debug('%s %s: %s', method, response.url, status)
        if status == 401:
            self._discard(token)
        # Keystone lists its versions with the status 300 Multiple Choices.
        if status >= 300 and not (is_discovery and status == 300):
            raise self._error(what, response)
        if response.content and not _is_json(response):
            raise errors.ServiceError(
                f'{self.service.name} answered {what} with a page that is '
                'not JSON'
            )
        return response

    def _discard(self, token: str | None) -> None:
        # A revoked token fails in many threads at once. Only the first one
        # discards it, so that they all share a single new login.
        with (
            self._login_lock,
            contextlib.suppress(ksa_exceptions.ClientException),
        ):
            if self._sender.get_token() == token:
                self._sender.invalidate()

    def _error(self, what: str, response: requests.Response) -> ErrorReply:
        name, status = self.service.name, response.status_code
        if status == 406:  # The service lacks the microversion.
            message = f'{name} is too old for osc-tenancy: {detail(response)}'
        else:
            message = f'{name} answered {status} to {what}: {detail(response)}'
        if status == 403 and self._if_forbidden:
            message = f'{message.rstrip(".")}. {self._if_forbidden}'
        return ErrorReply(message, response)


def retrying(
    worth_it: Callable[[BaseException], bool],
    timeout: float,
    stopping: threading.Event,
    attempts: int = _ATTEMPTS,
) -> tenacity.Retrying:
    """Return the retry policy. It honours Retry-After, and ``stopping``."""

    def asked_for(state: tenacity.RetryCallState) -> float | None:
        error = state.outcome.exception() if state.outcome else None
        return retry_after(error)

    def wait(state: tenacity.RetryCallState) -> float:
        # The backoff's jitter keeps the threads from all returning at once.
        return min(asked_for(state) or 0, _LONGEST_WAIT) + _BACKOFF(state)

    def stop(state: tenacity.RetryCallState) -> bool:
        most = attempts if asked_for(state) is None else _RETRY_AFTER_ATTEMPTS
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


def _is_json(response: requests.Response) -> bool:
    return 'json' in response.headers.get('Content-Type', '')


def detail(response: requests.Response) -> str:
    """Return the message in an error reply, as one short line of text."""
    text = response.text
    if _is_json(response):
        # Each service nests its message differently. openstacksdk knows how.
        try:
            sdk_exceptions.raise_from_response(response)
        except sdk_exceptions.HttpException as error:
            text = error.details or ''
    # A proxy sends a web page, and the services' own messages can have tags.
    words = html.unescape(re.sub('<[^<>]*>', ' ', text)).split()
    return ' '.join(words)[:_LONGEST_DETAIL] or response.reason
