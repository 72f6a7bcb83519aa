"""The catalogue of findings. Codes are stable: operators filter on them."""

from collections.abc import Iterable, Sized
import enum
from typing import NamedTuple

from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import Crowd

_NAMES_IN_A_SENTENCE = 3


class Severity(enum.IntEnum):
    """Worst first."""

    LEAK = 0
    LOCKOUT = 1
    DRIFT = 2
    NOTE = 3

    def __str__(self) -> str:
        return self.name.lower()


class Code(enum.StrEnum):
    severity: Severity

    def __new__(cls, value: str, severity: Severity) -> 'Code':
        code = str.__new__(cls, value)
        code._value_ = value
        code.severity = severity
        return code

    NOT_ENFORCED = 'not-enforced', Severity.LEAK
    FOREIGN_INSTANCE = 'foreign-instance', Severity.LEAK
    UNCONFINED_PROJECTS = 'unconfined-projects', Severity.LEAK
    FOREIGN_GRANT = 'foreign-grant', Severity.LEAK
    NODE_IN_POOL = 'node-in-pool', Severity.LEAK
    OPEN_HOST = 'open-host', Severity.LEAK
    MIXED_HOST = 'mixed-host', Severity.LEAK
    FILTER_LEAK = 'filter-leak', Severity.LEAK

    NODE_UNREACHABLE = 'node-unreachable', Severity.LOCKOUT
    VALUE_UNMATCHED = 'value-unmatched', Severity.LOCKOUT
    POOL_INCOMPLETE = 'pool-incomplete', Severity.LOCKOUT
    PROJECT_UNPOOLED = 'project-unpooled', Severity.LOCKOUT
    HOST_LOCKOUT = 'host-lockout', Severity.LOCKOUT
    FILTER_LOCKOUT = 'filter-lockout', Severity.LOCKOUT
    NODE_ISOLATED = 'node-isolated', Severity.LOCKOUT
    PLACEMENT_LIMIT = 'placement-limit', Severity.LOCKOUT

    UNKNOWN_PROJECT = 'unknown-project', Severity.DRIFT
    STALE_AGGREGATE = 'stale-aggregate', Severity.DRIFT
    STALE_KEY = 'stale-key', Severity.DRIFT
    STALE_MEMBER = 'stale-member', Severity.DRIFT
    UNFINISHED = 'unfinished', Severity.DRIFT
    TRAIT_FROM_CONFIG = 'trait-from-config', Severity.DRIFT
    TRAIT_STALE = 'trait-stale', Severity.DRIFT
    TRAIT_MISSING = 'trait-missing', Severity.DRIFT

    INERT_VALUE = 'inert-value', Severity.NOTE
    TRAIT_REQUIRED = 'trait-required', Severity.NOTE
    NO_PROVIDER = 'no-provider', Severity.NOTE
    ORPHAN_PROVIDER = 'orphan-provider', Severity.NOTE
    SHARED_UNREACHABLE = 'shared-unreachable', Severity.NOTE
    PROJECT_DISABLED = 'project-disabled', Severity.NOTE
    OCCUPANT_UNKNOWN = 'occupant-unknown', Severity.NOTE
    AGGREGATES_UNUSED = 'aggregates-unused', Severity.NOTE
    IGNORE_UNUSED = 'ignore-unused', Severity.NOTE


class Finding(NamedTuple):
    code: Code
    problem: str
    remedy: str
    heals: bool = False
    nodes: frozenset[str] = frozenset()
    provider: str | None = None
    # Who intrudes, who is locked out, or whom a key or trait names.
    projects: Crowd = Crowd()
    aggregate: str | None = None
    host: str | None = None
    trait: str | None = None

    @property
    def severity(self) -> Severity:
        return self.code.severity


def counted(things: Sized | int, noun: str) -> str:
    count = things if isinstance(things, int) else len(things)
    return f'{count:,} {noun}{"" if count == 1 else "s"}'


def listed(first_few: Iterable[str], total: int) -> str:
    """Return 'a', 'a and b' or 'a, b, c and 4 more'."""
    names = list(first_few)
    if total > len(names):
        names.append(f'{total - len(names):,} more')
    if len(names) < 2:
        return names[0] if names else 'nobody'
    return f'{", ".join(names[:-1])} and {names[-1]}'


def name_projects(cloud: CloudIndex, projects: Crowd | frozenset[str]) -> str:
    if not isinstance(projects, Crowd):
        projects = Crowd(projects)
    few = projects.first(_NAMES_IN_A_SENTENCE)
    return listed(sorted(map(cloud.project_label, few)), len(projects))
