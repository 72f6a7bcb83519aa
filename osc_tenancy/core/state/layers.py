"""A run's settings: what it was given, over what the cloud stores."""

from collections.abc import Callable
from typing import cast

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.core.state import lookup, stored
from osc_tenancy.core.state.entitlement import LesseePolicy, Rules
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.core.state.stored import Values


def applied(base: Settings, values: Values) -> Settings:
    """Return ``base`` with these settings in place of its own."""
    merged = {**stored.values_of(base), **values}
    [lessee] = merged['lessee']
    rules = Rules(
        lessee=cast(LesseePolicy, lessee),
        shared_owners=frozenset(merged['shared-owner']),
        exempt_projects=frozenset(merged['exempt-project']),
        unowned_open='open' in merged['unowned-nodes'],
    )
    scheduler = base.scheduler
    if 'scheduler' in values:
        scheduler = Scheduler.from_modes(values['scheduler'], rules)
    return replace(
        base,
        scheduler=scheduler,
        rules=rules,
        confine=frozenset(merged['confine']),
        shared_pool='true' in merged['shared-pool'],
        traits='on' in merged['traits'],
    )


def kept_in(snapshot: Snapshot) -> Values:
    """Return the stored settings, with any project's name made its ID.

    A project that has been deleted since must not stop every command, so
    what matches no project is left as it is.
    """
    names = lookup.Lookup(snapshot)

    def ids(setting: str, text: str) -> list[str]:
        found = names.projects(text)
        meant = [lookup.one('project', text, found)] if found else []
        return (
            [text, *meant] if setting == 'shared-owner' or not found else meant
        )

    return with_ids(stored.values(snapshot.aggregates), ids)


def with_ids(values: Values, ids: Callable[[str, str], list[str]]) -> Values:
    """Replace each project in these settings by ``ids(setting, project)``."""
    return {
        name: tuple(sorted({i for text in each for i in ids(name, text)}))
        if stored.STORABLE[name].names_projects
        else each
        for name, each in values.items()
    }


def refuse_contradictions(settings: Settings, snapshot: Snapshot) -> None:
    """Two admins with different settings would undo each other's heals."""
    kept = kept_in(snapshot)
    ours, theirs = map(stored.values_of, (settings, applied(settings, kept)))
    if differences := [
        f'{name} is {", ".join(ours[name]) or "not given"} for this run, but '
        f'{", ".join(theirs[name])} in the cloud'
        for name in kept
        if name in ours and ours[name] != theirs[name]
    ]:
        raise errors.TenancyError(
            f'Nothing was written, because {"; ".join(differences)}. Drop the '
            'setting here, or change the stored one with: openstack tenancy '
            'settings set'
        )
