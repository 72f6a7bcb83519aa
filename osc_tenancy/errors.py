"""The errors that an operator is meant to read."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_T = TypeVar('_T')


class TenancyError(Exception):
    """Ends a command with exit 1 and this message, without a traceback."""


class PartialView(TenancyError):
    """A service hides part of the cloud from this login."""


class Inconclusive(TenancyError):
    """A probe could not tell what the scheduler enforces."""


class ServiceError(TenancyError):
    """A request failed. ``status`` is None if no usable reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def transient(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


class Interrupted(BaseException):
    """SIGINT or SIGTERM arrived."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_code = 128 + signal_number


class LockLost(TenancyError):
    """Another command may have the lock, so nothing more may be written."""


class JournalError(TenancyError):
    """The journal cannot be written, so nothing more may be."""


def unless_missing(request: Callable[[], _T]) -> _T | None:
    """Return the result of a request, or None if it fails with 404."""
    try:
        return request()
    except ServiceError as error:
        if error.status == 404:
            return None
        raise


def describe(error: BaseException) -> str:
    """Word any error for an operator, including one that is our own fault."""
    if isinstance(error, TenancyError):
        return str(error)
    if isinstance(error, MemoryError):
        return 'Out of memory.'
    return f'Unexpected {error!r}; --debug shows where.'
