"""How far the record of enforcement is believed, and which check is due.

nova.conf can change at any time and no API shows it, so all that is believed
of it is checked again or expires. enforcement.rst says in words what
``assess`` does.
"""

from collections.abc import Collection
import datetime
import enum
from typing import NamedTuple

from osc_tenancy.core.state.record import Record, lost

HOUR = datetime.timedelta(hours=1)
DAY = datetime.timedelta(days=1)
SHELF_LIFE = 2 * DAY
_CLOCK_SKEW = datetime.timedelta(minutes=5)
_NEVER = datetime.timedelta.max


class Check(enum.Enum):
    #: One request for each mechanism, from the login's own project.
    LIGHT = enum.auto()
    #: Requests with a control and repeats, from a temporary project.
    FULL = enum.auto()


class Trouble(enum.Enum):
    """A reason not to rely on the scheduler. Each one is a finding."""

    UNKNOWN = enum.auto()
    NOTHING_ENFORCED = enum.auto()
    WEAKENED = enum.auto()
    OTHER_MODES = enum.auto()
    OTHER_RULES = enum.auto()
    FILTER_UNHEARD = enum.auto()
    EXPIRED = enum.auto()
    STRANGER_LANDED = enum.auto()
    DOUBTED = enum.auto()
    CHECKS_FAIL = enum.auto()


class Checking(NamedTuple):
    """The operator's choice of whether to check, and how often."""

    is_on: bool = True
    interval: datetime.timedelta = HOUR


class Claim(NamedTuple):
    """What the operator says of the scheduler."""

    #: None if no mode is stated, by any means.
    modes: Collection[str] | None
    #: The stored modes, which are the only way to accept a weaker one.
    stored_modes: Collection[str] | None
    #: The digest of the rules that the owner filter should have.
    filter_rules: str


class Evidence(NamedTuple):
    """What the cloud shows, besides the record."""

    #: When a server last landed where the record says that it could not.
    stranger_landed_at: datetime.datetime | None = None
    a_probe_left_objects: bool = False
    #: A request from the login's project would show each recorded mode.
    login_can_check: bool = True


class Belief(NamedTuple):
    troubles: frozenset[Trouble]
    #: The stated modes that are taken on trust.
    on_trust: list[str]
    due: Check | None
    #: When a check of either kind last bore the record out.
    checked_at: datetime.datetime | None = None
    #: How long heal lets pass between such checks, at most.
    interval: datetime.timedelta = HOUR


def assess(
    record: Record,
    claim: Claim,
    evidence: Evidence,
    checking: Checking,
    now: datetime.datetime,
) -> Belief:
    def age(moment: datetime.datetime | None) -> datetime.timedelta:
        if not moment or moment > now + _CLOCK_SKEW:
            return _NEVER
        return max(now - moment, datetime.timedelta(0))

    # Each full probe empties Keystone's token cache, so none is made in vain.
    may_probe = checking.is_on and age(record.probe_failed_at) >= HOUR
    stated = list(claim.modes or ())
    if not (probe := record.probe):
        unknown = [Trouble.UNKNOWN] if claim.modes is None else []
        due = Check.FULL if may_probe else None
        return Belief(frozenset(unknown), stated, due)

    checked_at = min(probe.at, record.checked_at or probe.at, key=age)
    patience = max(checking.interval, HOUR)
    failures = [
        moment
        for moment in (
            record.check_failed_at,
            record.check_refused_at,
            record.probe_failed_at,
        )
        if moment and moment > checked_at and age(moment) != _NEVER
    ]
    landed_at = evidence.stranger_landed_at
    unseen = {mode for mode in stated if mode not in probe.modes}
    # A probe is blind to the host filter, and deaf to an owner filter that is
    # not the first of Nova's filters.
    hidden = unseen & {'host-filter', 'owner-filter'}

    bad_news = _those_true(
        (Trouble.NOTHING_ENFORCED, not (probe.modes or hidden)),
        (Trouble.WEAKENED, lost(probe, claim.stored_modes)),
        (
            Trouble.OTHER_MODES,
            claim.modes is not None and {*stated} - hidden != {*probe.modes},
        ),
        (
            Trouble.OTHER_RULES,
            probe.filter_rules not in (None, claim.filter_rules),
        ),
    )
    void = _those_true(
        (Trouble.EXPIRED, age(probe.at) >= SHELF_LIFE),
        (Trouble.STRANGER_LANDED, landed_at and landed_at > probe.at),
        (Trouble.DOUBTED, record.doubted_at),
    )
    unverified = void | _those_true(
        (Trouble.FILTER_UNHEARD, 'owner-filter' in hidden),
        (
            Trouble.CHECKS_FAIL,
            probe.modes and any(f - checked_at >= patience for f in failures),
        ),
    )
    on_trust = [mode for mode in stated if mode == 'host-filter']
    if not checking.is_on:
        # With no checks to come, a stated mode is taken on trust for good.
        if stated and unverified:
            on_trust, unverified = stated, unverified & {Trouble.DOUBTED}
        return Belief(bad_news | unverified, on_trust, None, checked_at)

    troubles = bad_news | unverified
    can_check = (
        evidence.login_can_check and age(record.check_refused_at) >= patience
    )
    light_every, full_every = checking.interval, DAY
    if troubles:
        full_every = HOUR
    elif not probe.modes:
        light_every = _NEVER  # No check shows the host filter.
    elif failures or not can_check:
        full_every = min(patience, DAY)

    due = None
    if may_probe and (
        void or evidence.a_probe_left_objects or age(probe.at) >= full_every
    ):
        due = Check.FULL
    elif can_check and (troubles or age(checked_at) >= light_every):
        due = Check.LIGHT
    return Belief(
        troubles, on_trust, due, checked_at, patience if probe.modes else DAY
    )


def _those_true(*pairs: tuple[Trouble, object]) -> frozenset[Trouble]:
    return frozenset(trouble for trouble, is_so in pairs if is_so)
