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


class Code(enum.StrEnum):
    severity: Severity

    def __new__(cls, value: str, severity: Severity) -> Code:
        code = str.__new__(cls, value)
        code._value_ = value
        code.severity = severity
        return code

    NOT_ENFORCED = 'not-enforced', Severity.LEAK
    ENFORCEMENT_WEAKENED = 'enforcement-weakened', Severity.LEAK
    ENFORCEMENT_MISMATCH = 'enforcement-mismatch', Severity.LEAK
    ENFORCEMENT_UNVERIFIED = 'enforcement-unverified', Severity.LEAK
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
    DISK_UNREACHABLE = 'disk-unreachable', Severity.LOCKOUT
    HOST_LOCKOUT = 'host-lockout', Severity.LOCKOUT
    FILTER_LOCKOUT = 'filter-lockout', Severity.LOCKOUT
    NODE_ISOLATED = 'node-isolated', Severity.LOCKOUT
    DEFAULT_ZONE_INCOMPLETE = 'default-zone-incomplete', Severity.LOCKOUT
    PLACEMENT_LIMIT = 'placement-limit', Severity.LOCKOUT

    UNKNOWN_PROJECT = 'unknown-project', Severity.DRIFT
    LEASE_IN_DOUBT = 'lease-in-doubt', Severity.DRIFT
    DUPLICATE_MARKER = 'duplicate-marker', Severity.DRIFT
    STALE_AGGREGATE = 'stale-aggregate', Severity.DRIFT
    STALE_KEY = 'stale-key', Severity.DRIFT
    STALE_MEMBER = 'stale-member', Severity.DRIFT
    UNFINISHED = 'unfinished', Severity.DRIFT
    TRAIT_FROM_CONFIG = 'trait-from-config', Severity.DRIFT
    TRAIT_STALE = 'trait-stale', Severity.DRIFT
    TRAIT_MISSING = 'trait-missing', Severity.DRIFT

    INERT_VALUE = 'inert-value', Severity.NOTE
    TRAIT_REQUIRED = 'trait-required', Severity.NOTE
    ZONE_INCOMPLETE = 'zone-incomplete', Severity.NOTE
    NO_PROVIDER = 'no-provider', Severity.NOTE
    ORPHAN_PROVIDER = 'orphan-provider', Severity.NOTE
    SHARED_UNREACHABLE = 'shared-unreachable', Severity.NOTE
    PROJECT_DISABLED = 'project-disabled', Severity.NOTE
    OCCUPANT_UNKNOWN = 'occupant-unknown', Severity.NOTE
    AGGREGATES_UNUSED = 'aggregates-unused', Severity.NOTE
    DORMANT_AGGREGATE = 'dormant-aggregate', Severity.NOTE
    PROBE_LEFTOVER = 'probe-leftover', Severity.NOTE
    RUN_IN_PROGRESS = 'run-in-progress', Severity.NOTE
    IGNORE_UNUSED = 'ignore-unused', Severity.NOTE


#: These are mended in nova.conf, and concern every node and project.
OF_THE_SCHEDULER = frozenset(
    [
        Code.NOT_ENFORCED,
        Code.ENFORCEMENT_WEAKENED,
        Code.ENFORCEMENT_MISMATCH,
        Code.ENFORCEMENT_UNVERIFIED,
    ]
)
TRUE_UNDER_ANY_MODE = frozenset(
    [
        Code.FOREIGN_INSTANCE,
        Code.UNKNOWN_PROJECT,
        Code.LEASE_IN_DOUBT,
        Code.DUPLICATE_MARKER,
        Code.TRAIT_FROM_CONFIG,
        Code.TRAIT_STALE,
        Code.TRAIT_MISSING,
        Code.ZONE_INCOMPLETE,
        Code.NO_PROVIDER,
        Code.ORPHAN_PROVIDER,
        Code.PROJECT_DISABLED,
        Code.OCCUPANT_UNKNOWN,
        Code.PROBE_LEFTOVER,
        Code.RUN_IN_PROGRESS,
    ]
)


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
