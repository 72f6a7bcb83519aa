"""Reading plans and journals of format 1, as release 0.1.0 wrote them.

They name an aggregate instead of giving its UUID, and carry an order of
writes that is now worked out afresh. A journal lacks the scheduler's settings
and the cloud before the run. Snapshots of format 1 need no conversion.
"""

import msgspec

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import TRAIT_KINDS, Kind
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Value
from osc_tenancy.files.changes import StoredChange, require_an_item


class OldChange(Value, frozen=True):
    stage: str
    kind: Kind
    target: str
    item: str = ''
    old: str | None = None
    new: str | None = None
    node: str | None = None
    project: str | None = None
    claimants: frozenset[str] = frozenset()
    finding: Code | None = None
    needs: tuple[str, ...] = ()
    gives: tuple[str, ...] = ()
    held: str | None = None

    def __post_init__(self) -> None:
        require_an_item(self.kind, self.item)

    def upgraded(self) -> Change:
        fields = msgspec.structs.asdict(self)
        del fields['stage'], fields['needs'], fields['gives']
        if self.kind in TRAIT_KINDS:
            return StoredChange(**fields).loaded()
        name = self.item if self.kind is Kind.MEMBER else self.target
        # Like a planned aggregate, it is then found by its marker or name.
        stand_in = aggregates.not_yet_created(name).uuid
        change = StoredChange(**fields, aggregate_name=name).loaded()
        return change.moved_to(stand_in)


def settings_of(rules: Rules, written: list[Change]) -> Settings:
    """Infer a run's scheduler from the kinds of change that it made."""
    if not any(change.kind is Kind.HOST for change in written):
        return Settings(rules=rules)  # Either of the pre-filter modes.
    prefilter = any(c.kind is Kind.MEMBER and c.new for c in written)
    scheduler = Scheduler(prefilter=prefilter, host_filter=True)
    return Settings(scheduler=scheduler, rules=rules)
