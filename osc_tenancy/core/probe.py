"""Which requests a check sends to the scheduler, and what its answers mean.

Each request asks for a resource that only a decoy provider has. The decoy is
no compute node, so the request must fail, and the reason that Nova gives tells
how far it got. These reasons are the same in every release from Zed on.

A request that gets past a barrier proves that the barrier is missing. One that
is stopped proves less: an error in Placement looks just like the pre-filter,
and the next request may go to a scheduler with another nova.conf.
"""

from collections.abc import Callable, Collection, Iterable
import datetime
import enum
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.core.state import aggregates, filter_answer
from osc_tenancy.core.state.record import Observation, VisibleMode
from osc_tenancy.core.state.snapshot import Aggregate

#: How many requests in a row must show a barrier. Schedulers take requests in
#: turn, so with no other traffic this many schedulers are all asked.
REPEATS = 3
_NO_VALID_HOST = 'No valid host was found.'
# In place of a digest, if two schedulers' owner filters have different rules.
_MIXED_RULES = 'mixed'


class Position(enum.Enum):
    """Where the asking project and the decoy are, for one request."""

    IN_NO_AGGREGATE = enum.auto()
    #: An aggregate names the project, and the decoy is in none that does.
    APART = enum.auto()
    TOGETHER = enum.auto()


#: Makes one request, and returns the fault that it ends with.
type Ask = Callable[[Position], str]


class Agreement(enum.Enum):
    """How a light check compares with the record."""

    SAME = enum.auto()
    #: A request got past a barrier that the record has.
    WEAKER = enum.auto()
    DIFFERENT = enum.auto()


class LightCheck(NamedTuple):
    #: Empty if the login's project cannot show each recorded mode.
    positions: list[Position]
    #: The aggregate that the decoy joins, to be together with the project.
    meeting_place: str | None = None


class _Reached(enum.Enum):
    REFUSED_BY_PREFILTER = 'Scheduling failed: No hosts available for tenant'
    NO_CANDIDATE = ''
    HOST_FILTERS = 'There are not enough hosts available.'


class _Reply(NamedTuple):
    reached: _Reached
    answer: filter_answer.Answer | None
    fault: str


def observe(ask: Ask, now: datetime.datetime) -> Observation:
    """Make a full probe. The weakest answer counts."""
    answers: list[filter_answer.Answer | None] = []

    def is_stopped(position: Position, at: _Reached | None = None) -> bool:
        """Ask once. A request that is not stopped must meet the filters."""
        reply = _read(ask(position))
        if reply.reached is at:
            return True
        if reply.reached is not _Reached.HOST_FILTERS:
            raise errors.Inconclusive(
                'the scheduler did not get the decoy from Placement when it '
                f'should have ({reply.fault.strip()})'
            )
        answers.append(reply.answer)
        return False

    def is_always_stopped(position: Position, at: _Reached) -> bool:
        return all(is_stopped(position, at) for _ in range(REPEATS))

    modes: tuple[VisibleMode, ...] = ()
    if is_always_stopped(
        Position.IN_NO_AGGREGATE, _Reached.REFUSED_BY_PREFILTER
    ):
        modes = ('prefilter-required',)
        is_stopped(Position.TOGETHER)
    elif is_always_stopped(Position.APART, _Reached.NO_CANDIDATE):
        # With a request that passes in between, no one outage of Placement
        # can explain both rounds. So each scheduler has truly stopped one.
        is_stopped(Position.TOGETHER)
        if is_always_stopped(Position.APART, _Reached.NO_CANDIDATE):
            modes = ('prefilter',)
    for _ in range(REPEATS):
        if all(answers):
            is_stopped(Position.TOGETHER)
    if not all(answers):
        return Observation(now, modes)
    digests, limits = map(set, zip(*filter(None, answers), strict=True))
    rules = digests.pop() if len(digests) == 1 else _MIXED_RULES
    return Observation(now, (*modes, 'owner-filter'), rules, min(limits))


def light_check(
    recorded: Collection[str],
    wants_the_filter: bool,
    found: Collection[Aggregate],
    project: str | None,
) -> LightCheck:
    """Say how the login's project can check, with no key added for it."""
    if not project:
        return LightCheck([])
    has_prefilter = any(mode.startswith('prefilter') for mode in recorded)
    naming = [each for each in found if _may_name(each, project)]
    if not naming:
        # The pre-filter either passes such a project or stops it altogether.
        shows_all = not has_prefilter or (
            'prefilter-required' in recorded and not wants_the_filter
        )
        return LightCheck([Position.IN_NO_AGGREGATE] if shows_all else [])
    meeting_places = [
        each.uuid
        for each in naming
        if project in aggregates.tenant_keys(each).values()
        and not aggregates.required_traits(each)
    ]
    if not meeting_places:
        return LightCheck([])
    if not zones_to_join(found, project).isdisjoint(a.uuid for a in naming):
        positions = [] if has_prefilter else [Position.TOGETHER]
    elif has_prefilter and wants_the_filter:
        positions = [Position.APART, Position.TOGETHER]
    else:
        positions = [Position.APART]
    return LightCheck(positions, min(meeting_places))


def compare(
    ask: Ask, positions: Iterable[Position], recorded: Observation
) -> Agreement:
    """Make a light check."""
    has_prefilter = any(m.startswith('prefilter') for m in recorded.modes)
    for position in positions:
        expected = _Reached.HOST_FILTERS
        if position is Position.APART and has_prefilter:
            expected = _Reached.NO_CANDIDATE
        elif position is Position.IN_NO_AGGREGATE and has_prefilter:
            expected = _Reached.REFUSED_BY_PREFILTER
        reached, answer, _ = _read(ask(position))
        if reached is not _Reached.HOST_FILTERS:
            if reached is not expected:
                return Agreement.DIFFERENT
        elif reached is not expected or (recorded.filter_rules and not answer):
            return Agreement.WEAKER
        elif (answer.rules if answer else None) != recorded.filter_rules:
            return Agreement.DIFFERENT
    return Agreement.SAME


def zones_to_join(found: Iterable[Aggregate], project: str) -> set[str]:
    """Return one aggregate of each zone, if possible not the project's.

    If Nova has a default zone, it finds no decoy outside that zone.
    """
    by_zone = {
        zone: aggregate.uuid
        for aggregate in sorted(found, key=lambda a: not _may_name(a, project))
        if (zone := aggregates.zone_of(aggregate))
        and not aggregates.required_traits(aggregate)
    }
    return set(by_zone.values())


def _may_name(aggregate: Aggregate, project: str) -> bool:
    """Might the pre-filter find a project here, on any database?"""
    values = aggregates.tenant_keys(aggregate).values()
    return any(value.strip().lower() == project.lower() for value in values)


def _read(fault: str) -> _Reply:
    reason = fault.removeprefix(_NO_VALID_HOST).strip()
    if answer := filter_answer.parse(reason):
        return _Reply(_Reached.HOST_FILTERS, answer, fault)
    for stage in _Reached:
        if fault.startswith(_NO_VALID_HOST) and reason == stage.value:
            return _Reply(stage, None, fault)
    raise errors.Inconclusive(f'Nova gave an unknown reason: {fault!r}')
