"""The catalogue of findings. Codes are stable: operators filter on them."""

import collections
from collections.abc import Collection, Iterable
import enum
from typing import NamedTuple, override

from osc_tenancy.core.state.snapshot import Aggregate


class Severity(enum.IntEnum):
    """Worst first."""

    LEAK = 0
    LOCKOUT = 1
    DRIFT = 2
    NOTE = 3

    @override
    def __str__(self) -> str:
        return self.name.lower()


class Basis(enum.Enum):
    """What a finding rests on."""

    #: Who can land where, which depends on the scheduler's mode.
    REACH = enum.auto()
    #: The services' records alone, so it is true under any mode.
    RECORDS = enum.auto()
    #: nova.conf. It concerns every node and project.
    SCHEDULER = enum.auto()
    #: The stored settings. They concern everything too, under any mode.
    POLICY = enum.auto()


class Code(enum.StrEnum):
    """The table of findings, in the order in which they are reported."""

    severity: Severity
    basis: Basis

    def __new__(
        cls, value: str, severity: Severity, basis: Basis = Basis.REACH
    ) -> Code:
        code = str.__new__(cls, value)
        code._value_ = value
        code.severity, code.basis = severity, basis
        return code

    NOT_ENFORCED = 'not-enforced', Severity.LEAK, Basis.SCHEDULER
    ENFORCEMENT_WEAKENED = (
        'enforcement-weakened',
        Severity.LEAK,
        Basis.SCHEDULER,
    )
    ENFORCEMENT_MISMATCH = (
        'enforcement-mismatch',
        Severity.LEAK,
        Basis.SCHEDULER,
    )
    ENFORCEMENT_UNVERIFIED = (
        'enforcement-unverified',
        Severity.LEAK,
        Basis.SCHEDULER,
    )
    SETTING_LOST = 'setting-lost', Severity.LEAK, Basis.POLICY
    SETTING_UNENFORCED = 'setting-unenforced', Severity.LEAK, Basis.SCHEDULER
    FOREIGN_INSTANCE = 'foreign-instance', Severity.LEAK, Basis.RECORDS
    UNCONFINED_PROJECTS = 'unconfined-projects', Severity.LEAK
    FOREIGN_GRANT = 'foreign-grant', Severity.LEAK
    NODE_IN_POOL = 'node-in-pool', Severity.LEAK
    PINNED_IN_POOL = 'pinned-in-pool', Severity.LEAK
    OPEN_HOST = 'open-host', Severity.LEAK
    MIXED_HOST = 'mixed-host', Severity.LEAK
    FILTER_LEAK = 'filter-leak', Severity.LEAK

    NODE_UNREACHABLE = 'node-unreachable', Severity.LOCKOUT
    VALUE_UNMATCHED = 'value-unmatched', Severity.LOCKOUT
    POOL_INCOMPLETE = 'pool-incomplete', Severity.LOCKOUT
    PROJECT_UNPOOLED = 'project-unpooled', Severity.LOCKOUT
    DISK_UNREACHABLE = 'disk-unreachable', Severity.LOCKOUT
    HOST_LOCKOUT = 'host-lockout', Severity.LOCKOUT
    FILTER_LOCKOUT = 'filter-lockout', Severity.LOCKOUT
    NODE_ISOLATED = 'node-isolated', Severity.LOCKOUT
    DEFAULT_ZONE_INCOMPLETE = 'default-zone-incomplete', Severity.LOCKOUT
    OUTSIDE_DEFAULT_ZONE = 'outside-default-zone', Severity.LOCKOUT
    PLACEMENT_LIMIT = 'placement-limit', Severity.LOCKOUT

    UNKNOWN_PROJECT = 'unknown-project', Severity.DRIFT, Basis.RECORDS
    LEASE_IN_DOUBT = 'lease-in-doubt', Severity.DRIFT, Basis.RECORDS
    DUPLICATE_MARKER = 'duplicate-marker', Severity.DRIFT, Basis.RECORDS
    STALE_AGGREGATE = 'stale-aggregate', Severity.DRIFT
    STALE_KEY = 'stale-key', Severity.DRIFT
    STALE_MEMBER = 'stale-member', Severity.DRIFT
    UNFINISHED = 'unfinished', Severity.DRIFT
    TRAIT_FROM_CONFIG = 'trait-from-config', Severity.DRIFT, Basis.RECORDS
    TRAIT_STALE = 'trait-stale', Severity.DRIFT, Basis.RECORDS
    TRAIT_MISSING = 'trait-missing', Severity.DRIFT, Basis.RECORDS

    INERT_VALUE = 'inert-value', Severity.NOTE
    TRAIT_REQUIRED = 'trait-required', Severity.NOTE
    ZONE_INCOMPLETE = 'zone-incomplete', Severity.NOTE, Basis.RECORDS
    NO_PROVIDER = 'no-provider', Severity.NOTE, Basis.RECORDS
    ORPHAN_PROVIDER = 'orphan-provider', Severity.NOTE, Basis.RECORDS
    SHARED_UNREACHABLE = 'shared-unreachable', Severity.NOTE
    PINNED_OUTSIDE_POOL = 'pinned-outside-pool', Severity.NOTE
    PROJECT_DISABLED = 'project-disabled', Severity.NOTE, Basis.RECORDS
    OCCUPANT_UNKNOWN = 'occupant-unknown', Severity.NOTE, Basis.RECORDS
    AGGREGATES_UNUSED = 'aggregates-unused', Severity.NOTE
    DORMANT_AGGREGATE = 'dormant-aggregate', Severity.NOTE
    PROBE_LEFTOVER = 'probe-leftover', Severity.NOTE, Basis.RECORDS
    RUN_IN_PROGRESS = 'run-in-progress', Severity.NOTE, Basis.RECORDS
    IGNORE_UNUSED = 'ignore-unused', Severity.NOTE


class Finding(NamedTuple):
    code: Code
    problem: str
    remedy: str
    nodes: frozenset[str] = frozenset()
    provider: str | None = None
    # Who intrudes, who is locked out, or whom a key or trait names. Sorted.
    projects: Collection[str] = ()
    aggregate: Aggregate | None = None
    host: str | None = None
    trait: str | None = None
    instance: str | None = None
    # Finders leave this alone: it is read off heal's plan.
    heals: bool = False

    @property
    def severity(self) -> Severity:
        return self.code.severity

    @property
    def only_node(self) -> str | None:
        return min(self.nodes) if len(self.nodes) == 1 else None

    @property
    def only_project(self) -> str | None:
        return min(self.projects) if len(self.projects) == 1 else None


class Found:
    """Findings by subject, so that a repair can name the one it is for."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._by_subject: dict[str | None, list[Finding]] = (
            collections.defaultdict(list)
        )
        self._against: set[tuple[str | None, Code]] = set()
        for finding in findings:
            project = finding.only_project
            subject = finding.provider or finding.host or project
            self._by_subject[subject].append(finding)
            self._against.add((project, finding.code))
        self.codes = {code for _, code in self._against}

    def against(self, project: str, *codes: Code) -> Code | None:
        """Return which of these was found for a project, on any provider."""
        return next((c for c in codes if (project, c) in self._against), None)

    def cause(
        self,
        subject: str,
        *codes: Code,
        project: str | None = None,
        through: Aggregate | None = None,
    ) -> Code | None:
        """Return which of these was found on a provider, host or project."""
        for finding in self._by_subject.get(subject, ()):
            if (
                finding.code in codes
                and (project is None or project in finding.projects)
                and (through is None or through is finding.aggregate)
            ):
                return finding.code
        return None
