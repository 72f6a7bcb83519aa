"""A run's settings: what it was given, over what the cloud stores."""

from collections.abc import Callable
import operator

from msgspec.structs import replace

from osc_tenancy import errors, flags
from osc_tenancy.core.state import lookup, stored
from osc_tenancy.core.state.belief import Checking
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.flags import Values


def applied(base: Settings, values: Values) -> Settings:
    """Return ``base`` with these settings in place of its own."""
    others = dict(values)
    modes = others.pop('scheduler', None)
    settings = flags.applied(base, others)
    if not modes:
        return settings
    # An owner filter that is only named is taken to have this run's rules.
    scheduler = Scheduler.from_modes(modes, settings.rules)
    return replace(settings, scheduler=scheduler)


def values_of(settings: Settings) -> Values:
    """Express settings as they would be stored."""
    modes = settings.scheduler.modes if settings.scheduler else ()
    return {
        flag.name: flag.texts(
            modes
            if flag.name == 'scheduler'
            else operator.attrgetter('.'.join(path))(settings)
        )
        for flag, path in flags.of(Settings)
        if flag.name in flags.STORED
    }


def checking(given: Values, snapshot: Snapshot) -> Checking:
    kept = stored.values(snapshot.aggregates)
    return flags.applied(Checking(), {**kept, **given})


def looked_up(given: Values, snapshot: Snapshot, whole: bool = True) -> Values:
    """Turn names into IDs. Unless ``whole``, the snapshot lacks nodes."""
    [domain] = given.get('project-domain', [None])
    names = lookup.Lookup(snapshot, domain)

    def ids(kind: str, text: str) -> list[str]:
        if kind == 'aggregate':
            return [lookup.one(kind, text, names.aggregates(text))]
        # An owner is free text, so it need not be a project's ID.
        is_an_owner = kind == 'owner' and (not whole or names.is_holder(text))
        found = [text] if is_an_owner else []
        if names.projects(text) or not is_an_owner:
            found.append(names.project(text))
        return found

    return _with_ids(given, ids)


def kept_in(snapshot: Snapshot) -> Values:
    """Return the stored settings, with any project's name made its ID.

    A project that has been deleted since must not stop every command, so
    what matches no project is left as it is.
    """
    names = lookup.Lookup(snapshot)

    def ids(kind: str, text: str) -> list[str]:
        found = names.projects(text)
        meant = [lookup.one('project', text, found)] if found else []
        return [text, *meant] if kind == 'owner' or not found else meant

    return _with_ids(stored.values(snapshot.aggregates), ids)


def refuse_contradictions(settings: Settings, snapshot: Snapshot) -> None:
    """Two admins with different settings would undo each other's heals."""
    kept = kept_in(snapshot)
    ours, theirs = map(values_of, (settings, applied(settings, kept)))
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


def _with_ids(values: Values, ids: Callable[[str, str], list[str]]) -> Values:
    return {
        name: tuple(sorted({i for text in texts for i in ids(kind, text)}))
        if (kind := flags.ALL[name].takes.names)
        else texts
        for name, texts in values.items()
    }
