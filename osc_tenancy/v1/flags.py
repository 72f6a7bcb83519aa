"""Each setting, defined once for the command line and for clouds.yaml."""

import argparse
from collections.abc import Callable, Iterable
import shlex
from typing import Any, NamedTuple


def _number(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(
                f'{text} is not between {low} and {high}'
            )
        return value

    return number


def _percent(text: str) -> float:
    return float(_number(float, 0, 100)(text.removesuffix('%')))


def _text(text: str) -> str:
    # --node "$NODE" with the variable unset must not mean "every node".
    if not text:
        raise argparse.ArgumentTypeError('the value is empty')
    return text


class Flag(NamedTuple):
    name: str
    help: str
    # With neither a metavar nor choices, it is a switch.
    metavar: str | None = None
    choices: tuple[str, ...] | None = None
    repeatable: bool = False
    default: Any = None
    parse: Callable[[str], Any] = _text

    @property
    def key(self) -> str:
        return self.name.replace('-', '_')

    @property
    def is_switch(self) -> bool:
        return not (self.metavar or self.choices)

    def add_to(self, parser: Any) -> None:
        """Add it with no default, so that clouds.yaml can fill the gap."""
        text = self.help
        if self.repeatable:
            text += '; repeatable'
        if self.default is not None:
            text += f' (default: {self.default})'
        if self.is_switch:
            parser.add_argument(
                f'--{self.name}',
                action=argparse.BooleanOptionalAction,
                help=text,
            )
        else:
            parser.add_argument(
                f'--{self.name}',
                action='append' if self.repeatable else 'store',
                metavar=self.metavar,
                choices=self.choices,
                type=self.parse,
                help=text,
            )


CONNECTING = (
    Flag(
        'baremetal-cloud',
        'clouds.yaml entry to use for Ironic, instead of rescoping this login '
        'to the system',
        '<cloud>',
    ),
    Flag(
        'concurrency',
        'Most requests in flight to one service',
        '<count>',
        default=8,
        parse=_number(int, 1, 64),
    ),
)
SCHEDULING = (
    Flag(
        'scheduler',
        'What Nova enforces: prefilter, prefilter-required, host-filter or '
        'owner-filter',
        '<mode>',
        ('prefilter', 'prefilter-required', 'host-filter', 'owner-filter'),
        repeatable=True,
    ),
    Flag(
        'nova-conf',
        "nova-scheduler's configuration file or directory, to read that from",
        '<path>',
        repeatable=True,
    ),
    Flag(
        'provider-config',
        "The Ironic nova-compute's directory of provider.yaml files",
        '<directory>',
    ),
    Flag(
        'unowned-nodes',
        'Whether the owner filter is set to pass unowned nodes (the default)',
        choices=('open', 'closed'),
    ),
    Flag(
        'max-placement-results',
        'The most candidates that Nova takes from Placement, as in nova.conf',
        '<count>',
        parse=_number(int, 1, 10**9),
    ),
)
ENTITLING = (
    Flag(
        'lessee',
        'Whether a leased node is for both owner and lessee (the default), '
        'the lessee exclusively, or the owner alone',
        choices=('both', 'exclusive', 'ignore'),
    ),
    Flag(
        'shared-owner',
        'Project that only enrolled its nodes, which count as unowned',
        '<project>',
        repeatable=True,
    ),
    Flag(
        'exempt-project',
        'Project that is entitled to every private node',
        '<project>',
        repeatable=True,
    ),
    Flag(
        'traits',
        'Keep owner and lessee traits on the nodes (default: on)',
        choices=('on', 'off'),
    ),
    Flag(
        'shared-pool',
        'Give all shared capacity to each project that you have not confined, '
        'even under prefilter-required',
    ),
    Flag(
        'confine',
        'Project to keep out of the shared pool, so that it reaches only its '
        'own nodes and what your aggregates grant it',
        '<project>',
        repeatable=True,
    ),
)
IGNORING = (
    Flag(
        'ignore-code',
        'Ignore findings with this code',
        '<code>',
        repeatable=True,
    ),
    Flag(
        'ignore-node',
        'Ignore findings about this node or VM host',
        '<node>',
        repeatable=True,
    ),
    Flag(
        'ignore-instance',
        'Accept this instance where it is, and go on judging its node',
        '<instance-id>',
        repeatable=True,
    ),
    Flag(
        'ignore-project',
        'Ignore findings about this project or its nodes',
        '<project>',
        repeatable=True,
    ),
    Flag(
        'ignore-domain',
        "Ignore the projects of a domain that boots nothing, as Heat's",
        '<domain>',
        repeatable=True,
    ),
    Flag(
        'ignore-aggregate',
        'Ignore findings about this aggregate',
        '<aggregate>',
        repeatable=True,
    ),
)
PROJECT_DOMAIN = Flag(
    'project-domain',
    'Domain that the named projects belong to (name or ID), in case names '
    'collide',
    '<project-domain>',
)
JUDGING = *SCHEDULING, *ENTITLING, *IGNORING, PROJECT_DOMAIN
NARROWING = (
    Flag(
        'node',
        'Only what concerns this node (name or ID)',
        '<node>',
        repeatable=True,
    ),
    Flag(
        'project',
        'Only what concerns this project (name or ID)',
        '<project>',
        repeatable=True,
    ),
)
MONITORING = (
    Flag(
        'fail-on',
        'Exit 3 only for this severity or worse',
        choices=('leak', 'lockout', 'drift', 'note'),
        default='drift',
    ),
    Flag(
        'metrics-file',
        'Write Prometheus metrics to this file, after a failure too',
        '<file>',
    ),
)
MODE = Flag(
    'mode',
    'Whether heal removes what is stale, or only adds',
    choices=('update', 'append'),
    default='update',
)
MAX_REVOKE = Flag(
    'max-revoke',
    'Hold the changes that would reassign or open more than this share of the '
    'nodes, or drop more than this share of the pooled projects',
    '<percent>',
    default=30,
    parse=_percent,
)
# Audit takes these too, so as to say which findings heal would repair.
HOLDING = MODE, MAX_REVOKE
ADOPT = Flag(
    'adopt',
    'Make this aggregate ours, so that its tenant keys are repaired',
    '<aggregate>',
    repeatable=True,
)
PROBE = Flag(
    'probe',
    'Whether the scheduler is checked; if not, a stated mode is taken on '
    'trust (default: yes)',
)
CHECKING = (
    PROBE,
    Flag(
        'check-interval',
        'How often heal makes a light check of the scheduler (default: 3600)',
        '<seconds>',
        parse=_number(int, 0, 86400),
    ),
)
LOCK_TIMEOUT = Flag(
    'lock-timeout',
    "How long to wait while another command has the cloud's lock",
    '<seconds>',
    default=300,
    parse=_number(float, 0, 86400),
)
DRY_RUN = Flag('dry-run', 'Show the changes without making them')
SETTINGS = (
    *CONNECTING,
    *JUDGING,
    *NARROWING,
    *MONITORING,
    *HOLDING,
    ADOPT,
    *CHECKING,
    LOCK_TIMEOUT,
    DRY_RUN,
)
# These decide who should reach what, so the cloud can store them.
STORABLE = (
    tuple(
        flag
        for flag in JUDGING
        if flag.name
        in (
            'scheduler',
            'lessee',
            'shared-owner',
            'exempt-project',
            'confine',
            'unowned-nodes',
            'shared-pool',
            'traits',
        )
    )
    + CHECKING
)

# These are about one run, so they have no place in clouds.yaml.
YES = Flag('yes', 'Do not ask before writing')
SNAPSHOT = Flag(
    'snapshot', 'Read this saved snapshot instead of the cloud', '<file>'
)
JOURNAL = Flag(
    'journal',
    'Write the journal to this new file, not to the state directory',
    '<file>',
)
PLAN = Flag('plan', 'Apply only this saved plan', '<file>')
SAVE_PLAN = Flag(
    'save-plan', 'With --dry-run, save the plan to this file', '<file>'
)
LONG = Flag('long', 'List every row, instead of grouping those that repeat')
ALL = (*SETTINGS, YES, SNAPSHOT, JOURNAL, PLAN, SAVE_PLAN, LONG)

# The headings in --help. A flag that is under none of them comes first.
_HEADINGS = {
    'what Nova enforces': (*SCHEDULING, *CHECKING),
    'who should reach what': ENTITLING,
    'choosing nodes and projects': (*NARROWING, PROJECT_DOMAIN),
    'ignore rules': IGNORING,
    'what heal may remove': HOLDING,
    'monitoring': MONITORING,
    'connection': (*CONNECTING, LOCK_TIMEOUT, SNAPSHOT),
}


def add_all(parser: argparse.ArgumentParser, some: Iterable[Flag]) -> None:
    rest = list(some)
    for heading, under_it in _HEADINGS.items():
        if accepted := [flag for flag in under_it if flag in rest]:
            group = parser.add_argument_group(heading)
            for flag in accepted:
                flag.add_to(group)
                rest.remove(flag)
    for flag in rest:
        flag.add_to(parser)


def as_typed(args: argparse.Namespace, some: Iterable[Flag]) -> list[str]:
    """Return those of the flags that were given, quoted for a shell."""
    words = []
    for flag in some:
        value = getattr(args, flag.key, None)
        if value is None:
            continue
        if flag.is_switch:
            words.append(f'--{"" if value else "no-"}{flag.name}')
            continue
        for each in map(str, value if flag.repeatable else [value]):
            joint = '=' if each.startswith('-') else ' '
            words.append(f'--{flag.name}{joint}{shlex.quote(each)}')
    return words
