"""The table of settings: each flag, with all that there is to say about it.

A row gives the flag, the key in the ``tenancy`` block of clouds.yaml, the key
in the cloud, the type, the default, and the field that the value ends up in.
Every ``openstack`` command imports this, so it must stay quick to load.
"""

from collections.abc import Callable, Mapping
import copy
import datetime
import enum
import shlex
from typing import Any, Literal, NamedTuple

#: By the name of its flag: a setting's values, as they would be typed.
type Values = Mapping[str, tuple[str, ...]]


class Type(NamedTuple):
    """What a flag takes."""

    metavar: str | None
    #: Raises ValueError, with the cause, if the text will not do.
    parse: Callable[[str], Any]
    choices: tuple[str, ...] = ()
    #: What it names, if a name must become an ID. An owner may be free text.
    names: Literal['project', 'owner', 'aggregate'] | None = None


class Scope(enum.IntEnum):
    """Where a setting can be given. Each place includes those before it."""

    COMMAND_LINE = enum.auto()
    BLOCK = enum.auto()
    CLOUD = enum.auto()
    #: It decides who should reach what, so heal stores it when it is given.
    POLICY = enum.auto()


class Flag(NamedTuple):
    name: str
    takes: Type
    #: The class and the field that get its value: ``Settings.rules.lessee``.
    sets: str
    help: str
    default: str | None = None
    repeatable: bool = False
    scope: Scope = Scope.BLOCK
    #: Its key in the cloud, if that is not its name.
    stored_as: str | None = None

    @property
    def key(self) -> str:
        return self.name.replace('-', '_')

    def value(self, texts: tuple[str, ...]) -> Any:
        if self.repeatable:
            return tuple(map(self.takes.parse, texts))
        return self.takes.parse(texts[-1]) if texts else None

    def texts(self, value: Any) -> tuple[str, ...]:
        """Reverse ``value``, for a list or a choice."""
        if self.repeatable:
            return tuple(sorted(value))
        return tuple(
            c for c in self.takes.choices if self.value((c,)) == value
        )


def _not_empty(text: str) -> str:
    # --node "$NODE" with the variable unset must not mean "every node".
    if not text:
        raise ValueError('the value is empty')
    return text


def _text(what: str) -> Type:
    return Type(f'<{what}>', _not_empty)


def _meanings(**by_word: object) -> Type:
    def parse(text: str) -> object:
        if text not in by_word:
            raise ValueError(f'it must be {" or ".join(by_word)}')
        return by_word[text]

    return Type(None, parse, tuple(by_word))


def _choice(*words: str) -> Type:
    return _meanings(**{word: word for word in words})


def _number(
    what: str,
    low: int,
    high: int,
    read: Callable[[str], float] = int,
    then: Callable[[float], object] = lambda number: number,
) -> Type:
    def parse(text: str) -> object:
        try:
            number = read(text)
        except ValueError:
            whole = 'whole ' if read is int else ''
            raise ValueError(f'{text} is not a {whole}number') from None
        if not low <= number <= high:
            raise ValueError(f'{text} is not between {low} and {high}')
        return then(number)

    return Type(f'<{what}>', parse)


def _reason(text: str) -> str:
    if len(_not_empty(text)) > _LONGEST_REASON:
        raise ValueError(f'it is over {_LONGEST_REASON} characters')
    text.encode()  # Bytes that are no UTF-8 could not be journalled.
    return text


def _moment(text: str) -> datetime.datetime:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f'{text!r} is no time like 2027-03-01 or 2027-03-01T14:30'
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


_LONGEST_REASON = 1000
MODES = 'prefilter', 'prefilter-required', 'host-filter', 'owner-filter'
SWITCH = _meanings(true=True, false=False)
_FILE = _text('file')
_PROJECT = _text('project')._replace(names='project')
_AGGREGATE = _text('aggregate')._replace(names='aggregate')

CONNECTING = (
    Flag(
        'baremetal-cloud',
        _text('cloud'),
        'Connecting.baremetal_cloud',
        'clouds.yaml entry to use for Ironic, instead of rescoping this login '
        'to the system',
    ),
    Flag(
        'concurrency',
        _number('count', 1, 64),
        'Connecting.concurrency',
        'Most requests in flight to one service',
        default='8',
    ),
)
LOCK_TIMEOUT = Flag(
    'lock-timeout',
    _number('seconds', 0, 86400, float),
    'Connecting.lock_timeout',
    "How long to wait while another command has the cloud's lock",
    default='300',
)
SNAPSHOT = Flag(
    'snapshot',
    _FILE,
    'Connecting.snapshot',
    'Read this saved snapshot instead of the cloud',
    scope=Scope.COMMAND_LINE,
)

SCHEDULING = (
    Flag(
        'scheduler',
        _choice(*MODES)._replace(metavar='<mode>'),
        'Settings.scheduler',
        'What Nova enforces: prefilter, prefilter-required, host-filter or '
        'owner-filter',
        repeatable=True,
        scope=Scope.CLOUD,
    ),
    Flag(
        'nova-conf',
        _text('path'),
        'NovaFiles.nova_conf',
        "nova-scheduler's configuration file or directory, to read that from",
        repeatable=True,
    ),
    Flag(
        'provider-config',
        _text('directory'),
        'NovaFiles.provider_config',
        "The Ironic nova-compute's directory of provider.yaml files",
    ),
    Flag(
        'unowned-nodes',
        _meanings(open=True, closed=False),
        'Settings.rules.unowned_open',
        'Whether the owner filter is set to pass unowned nodes',
        default='open',
        scope=Scope.POLICY,
    ),
    Flag(
        'max-placement-results',
        _number('count', 1, 10**9),
        'NovaFiles.max_placement_results',
        'The most candidates that Nova takes from Placement, as in nova.conf',
    ),
)
PROBE = Flag(
    'probe',
    SWITCH,
    'Checking.is_on',
    'Check the scheduler; without that, a stated mode is taken on trust',
    default='true',
    scope=Scope.CLOUD,
    # The probe's result had that key before this could be stored.
    stored_as='probing',
)
CHECKING = (
    PROBE,
    Flag(
        'check-interval',
        _number('seconds', 0, 86400, then=lambda s: datetime.timedelta(0, s)),
        'Checking.interval',
        'How often heal makes a light check of the scheduler',
        default='3600',
        scope=Scope.CLOUD,
    ),
)

ENTITLING = (
    Flag(
        'lessee',
        _choice('both', 'exclusive', 'ignore'),
        'Settings.rules.lessee',
        'Whether a leased node is for both owner and lessee, the lessee '
        'exclusively, or the owner alone',
        default='both',
        scope=Scope.POLICY,
    ),
    Flag(
        'shared-owner',
        _PROJECT._replace(names='owner'),
        'Settings.rules.shared_owners',
        'Project that only enrolled its nodes, which count as unowned',
        repeatable=True,
        scope=Scope.POLICY,
    ),
    Flag(
        'exempt-project',
        _PROJECT,
        'Settings.rules.exempt_projects',
        'Project that is entitled to every private node',
        repeatable=True,
        scope=Scope.POLICY,
    ),
    Flag(
        'traits',
        _meanings(on=True, off=False),
        'Settings.traits',
        'Keep owner and lessee traits on the nodes',
        default='on',
        scope=Scope.CLOUD,
    ),
    Flag(
        'shared-pool',
        SWITCH,
        'Settings.shared_pool',
        'Give all shared capacity to each project that you have not confined, '
        'even under prefilter-required',
        default='false',
        scope=Scope.POLICY,
    ),
    Flag(
        'confine',
        _PROJECT,
        'Settings.confine',
        'Project to keep out of the shared pool, so that it reaches only its '
        'own nodes and what your aggregates grant it',
        repeatable=True,
        scope=Scope.POLICY,
    ),
    Flag(
        'dedicated-aggregate',
        _AGGREGATE,
        'Settings.dedicated_aggregates',
        'Aggregate whose VM hosts are private to the projects that it names',
        repeatable=True,
        scope=Scope.POLICY,
    ),
    Flag(
        'shared-aggregate',
        _AGGREGATE,
        'Settings.shared_aggregates',
        'Aggregate that names projects, but whose machines are for everyone '
        'in the shared pool too',
        repeatable=True,
        scope=Scope.POLICY,
    ),
)

# A rule may outlive its subject, so a name in one is made an ID only when the
# rule is stored.
IGNORING = tuple(
    Flag(
        f'ignore-{kind}',
        _text(what),
        f'Selection.ignore_{kind}s',
        text,
        repeatable=True,
        scope=Scope.CLOUD,
    )
    for kind, what, text in (
        ('code', 'code', 'Ignore findings with this code'),
        ('node', 'node', 'Ignore findings about this node or VM host'),
        (
            'instance',
            'instance-id',
            'Accept this instance where it is, and go on judging its node',
        ),
        (
            'project',
            'project',
            'Ignore findings about this project or its nodes',
        ),
        (
            'domain',
            'domain',
            "Ignore the projects of a domain that boots nothing, as Heat's",
        ),
        ('aggregate', 'aggregate', 'Ignore findings about this aggregate'),
    )
)
NARROWING = tuple(
    Flag(
        kind,
        _text(kind),
        f'Selection.{kind}s',
        f'Only what concerns this {kind} (name or ID)',
        repeatable=True,
    )
    for kind in ('node', 'project')
)
PROJECT_DOMAIN = Flag(
    'project-domain',
    _text('project-domain'),
    'Selection.project_domain',
    'Domain that the named projects belong to (name or ID), in case names '
    'collide',
)
JUDGING = *SCHEDULING, *ENTITLING, *IGNORING, PROJECT_DOMAIN

MONITORING = (
    Flag(
        'fail-on',
        _choice('leak', 'lockout', 'drift', 'note'),
        'Reporting.fail_on',
        'Exit 3 only for this severity or worse',
        default='drift',
    ),
    Flag(
        'metrics-file',
        _FILE,
        'Reporting.metrics_file',
        'Write Prometheus metrics to this file, after a failure too',
    ),
)
LONG = Flag(
    'long',
    SWITCH,
    'Reporting.long',
    'List every row, instead of grouping those that repeat',
    scope=Scope.COMMAND_LINE,
)

MODE = Flag(
    'mode',
    _meanings(update=False, append=True),
    'Settings.append_only',
    'Whether heal removes what is stale, or only adds',
    default='update',
)
# Audit takes these too, so as to say which findings heal would repair.
REMOVING = (
    MODE,
    Flag(
        'max-revoke',
        _number('percent', 0, 100, lambda t: float(t.removesuffix('%'))),
        'Healing.max_revoke',
        'Hold the changes that would reassign or open more than this share of '
        'the nodes, or drop more than this share of the pooled projects',
        default='30',
    ),
)
ADOPT = Flag(
    'adopt',
    _AGGREGATE,
    'Settings.adopt',
    'Make this aggregate ours, so that its tenant keys are repaired',
    repeatable=True,
)
REVIEWING = (
    Flag(
        'save-plan',
        _FILE,
        'Healing.save_plan',
        'With --dry-run, save the plan to this file',
        scope=Scope.COMMAND_LINE,
    ),
    Flag(
        'plan',
        _FILE,
        'Healing.plan',
        'Apply only this saved plan',
        scope=Scope.COMMAND_LINE,
    ),
)
JOURNAL_DIR = Flag(
    'journal-dir',
    _text('directory'),
    'Writing.journal_dir',
    "Where the journals are kept, if not in this user's state directory",
)
WRITING = (
    Flag(
        'reason',
        Type('<text>', _reason),
        'Writing.reason',
        'Why you are doing this, such as a ticket, for tenancy history',
        scope=Scope.COMMAND_LINE,
    ),
    Flag(
        'dry-run',
        SWITCH,
        'Writing.dry_run',
        'Show the changes without making them',
    ),
    Flag(
        'yes',
        SWITCH,
        'Writing.yes',
        'Do not ask before writing',
        scope=Scope.COMMAND_LINE,
    ),
    Flag(
        'journal',
        _FILE,
        'Writing.journal',
        'Write the journal to this new file, where history does not look',
        scope=Scope.COMMAND_LINE,
    ),
    JOURNAL_DIR,
)
PERIOD = tuple(
    Flag(
        name,
        Type('<time>', _moment),
        f'Period.{name}',
        f'Only the runs {which} this ISO 8601 date or time (UTC by default)',
        scope=Scope.COMMAND_LINE,
    )
    for name, which in (('since', 'from'), ('until', 'before'))
)

#: By its heading in --help. Those with none come first there.
GROUPS: dict[str | None, tuple[Flag, ...]] = {
    None: (*WRITING, LONG, *REVIEWING, ADOPT, *PERIOD),
    'what Nova enforces': (*SCHEDULING, *CHECKING),
    'who should reach what': ENTITLING,
    'choosing nodes and projects': (*NARROWING, PROJECT_DOMAIN),
    'ignore rules': IGNORING,
    'what heal may remove': REMOVING,
    'monitoring': MONITORING,
    'connection': (*CONNECTING, LOCK_TIMEOUT, SNAPSHOT),
}
ALL = {flag.name: flag for group in GROUPS.values() for flag in group}
STORED = {name: f for name, f in ALL.items() if f.scope >= Scope.CLOUD}
POLICY = {name: f for name, f in ALL.items() if f.scope is Scope.POLICY}
DEFAULTS: Values = {
    name: (flag.default,) if flag.default else () for name, flag in ALL.items()
}


def of(cls: type) -> list[tuple[Flag, list[str]]]:
    """Return the flags that set a class's fields, each with the path to it."""
    paths = ((flag, flag.sets.split('.')) for flag in ALL.values())
    return [
        (flag, path[1:]) for flag, path in paths if path[0] == cls.__name__
    ]


def build[T](cls: type[T], values: Values) -> T:
    """Make a value whose every field is a flag's."""
    texts = {**DEFAULTS, **values}
    return cls(**{field: f.value(texts[f.name]) for f, [field] in of(cls)})


def applied[T](base: T, values: Values) -> T:
    """Return ``base`` with these settings in place of its own."""
    for flag, path in of(type(base)):
        if flag.name in values:
            base = _with(base, path, flag.value(values[flag.name]))
    return base


def _with(whole: Any, path: list[str], value: Any) -> Any:
    field, *rest = path
    old = getattr(whole, field)
    if rest:
        value = _with(old, rest, value)
    elif isinstance(old, frozenset):
        value = frozenset(value)
    return copy.replace(whole, **{field: value})


def as_typed(values: Values) -> list[str]:
    """Return the flags that give these values, quoted for a shell."""
    words = []
    for name, texts in values.items():
        for text in texts:
            if ALL[name].takes is SWITCH:
                words.append(f'--{name}' if text == 'true' else f'--no-{name}')
            else:
                joint = '=' if text.startswith('-') else ' '
                words.append(f'--{name}{joint}{shlex.quote(text)}')
    return words
