"""A run's settings: what it was given, over what the cloud stores."""

from collections.abc import Callable
import operator

from msgspec.structs import replace

from osc_tenancy import errors, flags
from osc_tenancy.core.state import lookup, stored, witnesses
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
    names, kept = lookup.Lookup(snapshot, domain), kept_in(snapshot)

    def ids(setting: str, kind: str, text: str) -> list[str]:
        if text in kept.get(setting, ()):
            # A block repeats this on every run. It goes on meaning what was
            # stored, even if a project has taken it as its name since.
            return [text, *set(names.projects(text)) & set(kept[setting])]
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
    """Return the stored settings.

    What a command has stored is never taken for a name, or anyone who can name
    a project could step into a deleted one's place. A name that was typed into
    the aggregate by hand is looked up, until heal stores its ID instead.
    """
    names = lookup.Lookup(snapshot)
    aggregate = stored.find(snapshot.aggregates) or stored.UNMADE

    def ids(setting: str, kind: str, text: str) -> list[str]:
        if not stored.was_typed_by_hand(aggregate, setting, text):
            return [text]
        noun = 'aggregate' if kind == 'aggregate' else 'project'
        find = names.aggregates if kind == 'aggregate' else names.projects
        meant = [lookup.one(noun, text, find(text))] if find(text) else []
        return [text, *meant] if kind == 'owner' or not meant else meant

    return _with_ids(stored.values(snapshot.aggregates), ids)


def in_force(
    snapshot: Snapshot, given: Values, in_nova_conf: Values
) -> dict[str, tuple[tuple[str, ...], str]]:
    """Return each setting that can be stored, with where it comes from."""
    kept, lost = kept_in(snapshot), witnesses.lost(snapshot)
    of_policy = {
        'lost': lost,
        'stored': kept,
        'given': given,
        'nova.conf': in_nova_conf,
    }
    of_others = {'given': given, 'stored': kept}
    found = {}
    for name, flag in flags.STORED.items():
        sources = of_policy if name in flags.POLICY else of_others
        having = [
            (v[name], source) for source, v in sources.items() if name in v
        ]
        found[name] = (
            having[0] if having else (flags.DEFAULTS[name], 'default')
        )
        if flag in flags.IGNORING and len(having) > 1:
            found[name] = (*kept[name], *given[name]), 'stored and given'
    return found


def policy_of(settings: Settings) -> Values:
    """Return the policy that these settings have, but for its defaults."""
    return {
        name: texts
        for name, texts in values_of(settings).items()
        if name in flags.POLICY and texts != flags.DEFAULTS[name]
    }


def refuse_contradictions(
    settings: Settings, policy: Values, snapshot: Snapshot, may_store: bool
) -> None:
    """Refuse what the next heal from cron would undo.

    ``policy`` is what the run was given. Unless it ``may_store`` that, it must
    not differ from the defaults either.
    """
    defaults = {n: flags.DEFAULTS[n] for n in flags.POLICY if not may_store}
    binding = {**defaults, **kept_in(snapshot)}
    ours = {**values_of(settings), **policy}
    theirs = values_of(applied(settings, binding))
    differing = {
        name: ours[name]
        for name in binding
        if name in ours and ours[name] != theirs[name]
    }
    if not differing:
        return
    differences = (
        f'{name} is {", ".join(texts) or "not given"} for this run, but '
        f'{", ".join(theirs[name]) or "empty"} in the cloud'
        for name, texts in differing.items()
    )
    raise errors.TenancyError(
        f'Nothing was written, because {"; ".join(differences)}. Drop the '
        f'setting here, or store it with: {command_to_store(differing)}'
    )


def command_to_store(values: Values) -> str:
    to_set = flags.as_typed(values)
    to_unset = [f'--{name}' for name, texts in values.items() if not texts]
    return ' && '.join(
        f'openstack tenancy settings {verb} {" ".join(words)}'
        for verb, words in (('set', to_set), ('unset', to_unset))
        if words
    )


def _with_ids(
    values: Values, ids: Callable[[str, str, str], list[str]]
) -> Values:
    return {
        name: tuple(sorted({i for t in texts for i in ids(name, kind, t)}))
        if (kind := flags.ALL[name].takes.names)
        else texts
        for name, texts in values.items()
    }
