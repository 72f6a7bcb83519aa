"""Reading the scheduler's answers to a probe.

A probe asks for a resource that only a decoy provider has. The decoy is no
compute node, so the request must fail, and the reason that Nova gives tells
how far it got. These reasons are the same in every release from Zed on.
"""

from collections.abc import Callable
import datetime
import enum

from osc_tenancy import errors
from osc_tenancy.core.state import filter_answer
from osc_tenancy.core.state.stored import Observation, VisibleMode

_NO_VALID_HOST = 'No valid host was found.'


class Position(enum.Enum):
    """Where the probe's project and its decoy are, for one request."""

    IN_NO_AGGREGATE = enum.auto()
    #: An aggregate names the project, and the decoy is outside it.
    APART = enum.auto()
    TOGETHER = enum.auto()


class _Reached(enum.Enum):
    REFUSED_BY_PREFILTER = 'Scheduling failed: No hosts available for tenant'
    NO_CANDIDATE = ''
    HOST_FILTERS = 'There are not enough hosts available.'


def observe(
    ask: Callable[[Position], str], now: datetime.datetime
) -> Observation:
    """``ask`` makes one request, and returns the fault that it ends with."""
    fault = ask(Position.IN_NO_AGGREGATE)
    prefilter: tuple[VisibleMode, ...]
    if _reached(fault) is _Reached.REFUSED_BY_PREFILTER:
        # Only a request that passes the pre-filter can meet the owner filter.
        prefilter, fault = ('prefilter-required',), ask(Position.TOGETHER)
        _require_a_candidate(fault)
    else:
        _require_a_candidate(fault)
        confined = ask(Position.APART)
        prefilter = ('prefilter',)
        if _reached(confined) is not _Reached.NO_CANDIDATE:
            _require_a_candidate(confined)
            prefilter = ()
    if answer := filter_answer.parse(_reason(fault)):
        return Observation(now, (*prefilter, 'owner-filter'), *answer)
    return Observation(now, prefilter)


def _require_a_candidate(fault: str) -> None:
    if _reached(fault) is not _Reached.HOST_FILTERS:
        raise errors.Inconclusive(
            'the scheduler did not get the decoy from Placement when it '
            f'should have ({fault.strip()})'
        )


def _reached(fault: str) -> _Reached:
    reason = _reason(fault)
    if filter_answer.parse(reason):
        return _Reached.HOST_FILTERS
    for stage in _Reached:
        if fault.startswith(_NO_VALID_HOST) and reason == stage.value:
            return stage
    raise errors.Inconclusive(f'Nova gave an unknown reason: {fault!r}')


def _reason(fault: str) -> str:
    return fault.removeprefix(_NO_VALID_HOST).strip()
