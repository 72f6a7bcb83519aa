"""Heal's plan: the repairs that were asked for, as the gate lets them by."""

import collections
from collections.abc import Iterable, Sequence
import dataclasses
import functools

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import SetUp
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import doubt, holds, related, review
from osc_tenancy.core.plan.changes import Change, ready
from osc_tenancy.core.plan.gate import Gate, Plan, Waiver, until_stable
from osc_tenancy.core.plan.holds import Because
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.aggregates import TENANT_KEY
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot


def plan(
    audit: Audit,
    max_revoke: float,
    reviewed: list[Change] | None = None,
    storing: Sequence[Change] = (),
) -> Plan:
    """Plan a heal, and keep to the ``reviewed`` changes if there are any.

    ``storing`` are the changes that store its policy. Whoever approved a plan
    approved the policy that it was made with, so those need no review.
    """
    gate = Gate(audit.verdicts, capacity_given_up(audit), max_revoke)
    if reviewed is not None:
        reviewed = [*reviewed, *storing]
    return plan_repairs(gate, audit, reviewed, storing)


def plan_repairs(
    gate: Gate,
    audit: Audit,
    reviewed: list[Change] | None,
    asked: Sequence[Change] = (),
) -> Plan:
    """Plan the changes ``asked`` for, and the repairs that an audit chose."""
    # The gate sees these as held, so that it can name the rule to blame.
    ignored = [
        change.hold(holds.Ignored(str(min(rules))))
        for change, rules in audit.ignored_repairs.items()
    ]
    changes = [*asked, *_heeded(audit)]
    unapproved, outdated = review.compare(
        gate.verdicts.ownership, changes, reviewed
    )
    changes = doubt.of_lost_settings([gate.verdicts, audit.verdicts], changes)
    changes = _within_mode(audit.settings, changes)
    choice = _Choice(audit, changes, always=changes[: len(asked)])
    judged = until_stable(
        choice.changes,
        lambda chosen: gate.judge_without(unapproved, chosen + ignored),
        lambda _, planned: choice.with_what_prevents(planned.harms),
    )
    changes = _without_ignored(audit, judged.changes, ignored)
    return dataclasses.replace(judged, changes=changes + outdated)


def as_saved(
    before: Snapshot, settings: Settings, saved: list[Change]
) -> Plan:
    """Rebuild a saved plan so as to show it. This must never be applied."""
    gate = Gate(Audit(before, settings).verdicts, lambda _, harm: NOBODY)
    return Plan(gate, saved, [ready(saved)] if before.providers else [], {})


def capacity_given_up(audit: Audit) -> Waiver:
    """Waive the shared capacity that the operator has asked to take."""
    kept_out = audit.kept_out_of_pool
    confined = audit.cloud.numbering.set_of(audit.settings.confine)

    def waiver(_set_up: SetUp, harm: Effect) -> ProjectSet:
        if harm.shift is not Shift.SHARED_LOST:
            return NOBODY
        return harm.projects if harm.provider.uuid in kept_out else confined

    return waiver


def _heeded(audit: Audit) -> list[Change]:
    return [c for c in audit.repairs if c not in audit.ignored_repairs]


def _within_mode(settings: Settings, changes: list[Change]) -> list[Change]:
    if not settings.append_only:
        return changes
    return [
        c
        if c.old is None or c.is_of_the_settings
        else c.hold(Because.APPEND_ONLY)
        for c in changes
    ]


def _without_ignored(
    audit: Audit, changes: list[Change], ignored: list[Change]
) -> list[Change]:
    """Leave out what is ignored, and new aggregates that only it calls for."""
    if not ignored:
        return changes
    facts = {change.fact for change in ignored}
    waits = {holds.waiting_for(c.held) for c in ignored if c.held}

    def is_uncalled_for(change: Change) -> bool:
        uuid = change.aggregate
        is_new = uuid is not None and uuid not in audit.cloud.aggregates
        return is_new and change.held in waits

    return [
        c for c in changes if c.fact not in facts and not is_uncalled_for(c)
    ]


class _Choice:
    """The repairs that a run is about, and others that they depend on."""

    def __init__(
        self, audit: Audit, repairs: list[Change], always: list[Change]
    ) -> None:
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
        self._add(always)
        self._add(
            change
            for change in repairs
            if change.finding and audit.narrowing.includes(change)
        )

    @property
    def changes(self) -> list[Change]:
        return [change for change in self._repairs if change in self._chosen]

    def with_what_prevents(self, harms: dict[Change, Effect]) -> list[Change]:
        """Also choose the repairs that may prevent these harms."""
        if len(self._chosen) < len(self._repairs):
            for change, harm in harms.items():
                for topic in related.wanted(self._cloud, change, harm):
                    self._add(self._by_topic.pop(topic, ()))
        return self.changes

    def _add(self, changes: Iterable[Change]) -> None:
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
