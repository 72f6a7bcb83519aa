"""Heal's plan: the repairs that were asked for, as the gate lets them by."""

import collections
from collections.abc import Iterable, Sequence
import dataclasses
import functools

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import SetUp
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import prerequisites, related, review
from osc_tenancy.core.plan.changes import Change, Kind, ready
from osc_tenancy.core.plan.gate import Gate, Plan
from osc_tenancy.core.state.aggregates import TENANT_KEY
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot

_APPEND_ONLY = '--mode append takes nothing away'


def plan(
    audit: Audit,
    max_revoke: float,
    reviewed: list[Change] | None = None,
) -> Plan:
    """Plan a heal, and keep to the ``reviewed`` changes if there are any."""
    gate = Gate(audit.verdicts, Exceptions(audit), max_revoke)
    return through(gate, audit, reviewed)


def through(
    gate: Gate,
    audit: Audit,
    reviewed: list[Change] | None,
    extra: Sequence[Change] = (),
) -> Plan:
    """Pass an audit's chosen repairs, and any ``extra``, through a gate."""
    repairs = [
        *extra,
        *(c for c in audit.repairs if c not in audit.ignored_repairs),
    ]
    outdated: list[Change] = []
    if reviewed is not None:
        ownership = gate.verdicts.ownership
        repairs, outdated = review.restrict(ownership, repairs, reviewed)
    if audit.settings.append_only:
        repairs = [
            change if change.old is None else change.hold(_APPEND_ONLY)
            for change in repairs
        ]
    # The gate sees these as held, so that it can name the rule to blame.
    ignored = {
        change.fact: change.hold(f'{min(rules)} leaves it out')
        for change, rules in audit.ignored_repairs.items()
    }
    choice = _Choice(audit, repairs)
    choice.add(repairs[: len(extra)])
    while True:
        judged = gate.judge([*choice.changes, *ignored.values()])
        if not choice.add_what_prevents(judged.harms):
            break
    shown = judged.changes
    if ignored:
        # An aggregate that only ignored nodes call for is ignored with them.
        waits = {
            prerequisites.waiting_for(c.held or '') for c in ignored.values()
        }
        shown = [
            change
            for change in shown
            if change.fact not in ignored
            and (
                change.held not in waits
                or not change.aggregate
                or change.aggregate in audit.cloud.aggregates
            )
        ]
    return dataclasses.replace(judged, changes=shown + outdated)


def as_saved(
    before: Snapshot, settings: Settings, saved: list[Change]
) -> Plan:
    """Rebuild a saved plan so as to show it. This must never be applied."""
    gate = Gate(Audit(before, settings).verdicts, lambda _, harm: NOBODY)
    return Plan(gate, saved, [ready(saved)] if before.providers else [], {})


class Exceptions:
    """The shared capacity that the operator has asked by name to take."""

    def __init__(self, audit: Audit) -> None:
        self._kept_out = audit.kept_out_of_pool
        self._confined = audit.cloud.numbering.set_of(audit.settings.confine)

    def __call__(self, _set_up: SetUp, harm: Effect) -> ProjectSet:
        if harm.shift is not Shift.SHARED_LOST:
            return NOBODY
        if harm.provider.uuid in self._kept_out:
            return harm.projects
        return self._confined


class _Choice:
    """The repairs that a run is about, and others that they depend on."""

    def __init__(self, audit: Audit, repairs: list[Change]) -> None:
        self._cloud, self._repairs = audit.cloud, repairs
        self._chosen: set[Change] = set()
        #: By aggregate: what must come along if a change to it is chosen.
        self._setting_up = collections.defaultdict(list)
        new = {c.target for c in repairs if c.kind is Kind.AGGREGATE and c.new}
        for change in repairs:
            is_new = bool(new) and change.aggregate in new
            names_its_project = is_new and change.item == TENANT_KEY
            if change.new and (
                not change.finding or change.is_marker or names_its_project
            ):
                self._setting_up[change.aggregate].append(change)
        self.add(
            change
            for change in repairs
            if change.finding and audit.narrowing.includes(change)
        )

    @property
    def changes(self) -> list[Change]:
        return [change for change in self._repairs if change in self._chosen]

    def add_what_prevents(self, harms: dict[Change, Effect]) -> bool:
        """Add repairs that may prevent these harms. Were there any?"""
        size = len(self._chosen)
        if size < len(self._repairs):
            for change, harm in harms.items():
                for topic in related.wanted(self._cloud, change, harm):
                    self.add(self._by_topic.pop(topic, ()))
        return len(self._chosen) > size

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self._chosen.add(change)
            if self._setting_up:
                self._chosen.update(self._setting_up.pop(change.aggregate, ()))

    @functools.cached_property
    def _by_topic(self) -> dict[related.Topic, list[Change]]:
        found = collections.defaultdict(list)
        for change in self._repairs:
            for topic in related.topics(change):
                found[topic].append(change)
        return found
