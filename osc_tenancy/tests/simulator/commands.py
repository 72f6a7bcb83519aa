"""The commands that operators and cron run, with their flags."""

import dataclasses
import itertools
import pathlib

from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.simulator import shell

# Each with how often it is picked.
COMMANDS = {
    'heal': 8,
    'heal_partly': 6,
    'save_plan': 1,
    'apply_plan': 2,
    'transfer': 8,
    'undo': 6,
    'purge': 2,
    'probe': 1,
    'set_policy': 4,
    'audit': 3,
}
_CODES = (
    'unconfined-projects',
    'foreign-grant',
    'node-in-pool',
    'node-unreachable',
    'pool-incomplete',
    'project-unpooled',
    'open-host',
    'stale-aggregate',
    'stale-key',
    'stale-member',
    'unfinished',
)


@dataclasses.dataclass(eq=False)
class Run:
    """One command, and all that the oracle has seen of it."""

    name: str
    #: By flag: its value, or True for a switch.
    asked: dict
    #: The nodes of a transfer, or the journal of an undo.
    arguments: tuple = ()
    undoes: Run | None = None
    #: By flag: the policy in the tenancy block of its login.
    block: dict = dataclasses.field(default_factory=dict)
    #: By child node: its parent.
    parents: dict = dataclasses.field(default_factory=dict)
    shell: object = None
    #: Each state that the cloud was in while it ran.
    states: list = dataclasses.field(default_factory=list)
    #: The states before its first write, and after its last.
    before: object = None
    after: object = None
    #: The state in which it gave up the lock.
    left: object = None
    rules: object = None
    overlapped: bool = False
    #: Someone changed reach or entitlement by hand while it ran.
    disturbed: bool = False

    def __str__(self):
        return str(self.shell)

    @property
    def flags(self):
        return [
            *self.arguments,
            *(
                f'--{flag}' if each is True else f'--{flag}={each}'
                for flag, value in self.asked.items()
                for each in (value if isinstance(value, tuple) else [value])
                if each
            ),
        ]

    @property
    def policy(self):
        """Return the policy that it is given."""
        flags = {k: v for k, v in self.asked.items() if v}
        return {
            flag: naive.as_policy(flag, value)
            for flag, value in (self.block | flags).items()
            if flag in naive.POLICY and not self.name.startswith('settings')
        }

    @property
    def exit_code(self):
        return self.shell.process.exit_code

    @property
    def mishap(self):
        mishap = self.shell.mishap
        return mishap.name if mishap and mishap.struck else None


class Commands:
    def __init__(self, world, policy_changes):
        self._world, self._rng = world, world.rng
        self._policy_changes = policy_changes
        self._numbers, self._plans = itertools.count(), []
        #: The runs that have ended, and whose journals undo may be given.
        self.journalled = []
        self.modes_have_changed = False
        #: The blocks of the logins that have one.
        self._blocks = []

    def pick(self, names=tuple(COMMANDS)):
        while True:
            [name] = self._rng.choices(names, [COMMANDS[n] for n in names])
            if run := getattr(self, name)():
                takes_policy = (
                    'scheduler' in run.asked and 'plan' not in run.asked
                )
                if self._policy_changes and takes_policy:
                    run.block = self._block()
                return run

    def mishap(self):
        rng = self._rng
        at_a_write = rng.random() < 0.75
        return shell.Mishap(
            rng.choice([*shell.MISHAPS, 'signal', 'signal']),
            rng.randint(1, rng.choice((6, 12, 25))),
            at_a_write,
            lasts=rng.random() < 0.5,
        )

    def heal(self):
        return self._writing('heal', self._judging() | self._traits())

    def heal_partly(self):
        return self._writing('heal', self._narrowed())

    def save_plan(self):
        asked, path = self._narrowed(), self._file('plan')
        self._plans.append((path, asked))
        return Run('heal', asked | {'dry-run': True, 'save-plan': path})

    def apply_plan(self):
        saved = [each for each in self._plans[-2:] if each[0].exists()]
        if not saved or self.modes_have_changed:
            return None
        path, asked = self._rng.choice(saved)
        run = self._writing('heal', asked | {'plan': path})
        # The oracle goes by the flags that the plan was saved with.
        return _FromAPlan(**vars(run))

    def transfer(self):
        rng, cloud = self._rng, self._world.state.cloud
        parents = self._world.cloud.parents
        nodes = [n.uuid for n in cloud.nodes if n.uuid not in parents]
        if not nodes:
            return None
        project, former = (rng.choice(cloud.projects).id for _ in range(2))
        form = rng.choice(
            [
                *[{'to': project}] * 3,
                {'lease-to': project},
                {'end-lease': True},
                {'release': True},
            ]
        )
        chosen = rng.sample(nodes, min(len(nodes), rng.choice((1, 1, 2, 4))))
        if rng.random() < 0.15:
            form, chosen = form | {'from': former}, []
        asked = self._judging() | self._traits() | form
        return self._writing(
            'node transfer', asked, arguments=(*chosen,), parents=parents
        )

    def undo(self):
        if not self.journalled:
            return None
        past = self._rng.choice([*self.journalled, *self.journalled[-1:] * 4])
        return self._writing(
            'undo',
            {'no-probe': self._may_skip_the_probe()},
            arguments=(str(past.asked['journal']),),
            undoes=past,
        )

    def purge(self):
        asked = self._judging() | {'no-probe': self._may_skip_the_probe()}
        return self._writing(
            'purge', asked | {'yes': self._rng.random() < 0.9}
        )

    def probe(self):
        return Run('probe', {})

    def set_policy(self):
        if not self._policy_changes:
            return None
        rng, state = self._rng, self._world.state
        if state.lost and rng.random() < 0.5:
            return self.restore(min(state.lost), rng.random() < 0.7)
        if state.policy and rng.random() < 0.25:
            flag = rng.choice(sorted(state.policy))
            return self._writing('settings unset', {flag: True})
        asked = self._some_policy() | {'append': rng.random() < 0.3}
        return self.store(asked)

    def store(self, asked):
        return self._writing('settings set', asked)

    def restore(self, flag, as_it_was=True):
        value = self._world.state.lost[flag]
        if not (value and as_it_was):
            return self._writing('settings unset', {flag: True})
        value = value if flag == 'lessee' else tuple(sorted(value))
        return self.store({flag: value})

    def _some_policy(self):
        rng, cloud = self._rng, self._world.state.cloud
        project = rng.choice(cloud.projects).id
        choices = [
            *({'lessee': each} for each in naive.LESSEE_POLICIES),
            *(
                {f: project}
                for f in ('exempt-project', 'shared-owner', 'confine')
            ),
        ]
        theirs = [
            a
            for a in cloud.aggregates
            if naive.marker(a) in ('', 'adopted')
            and not naive.is_bookkeeping(a)
        ]
        if theirs:
            choices.append({'shared-aggregate': rng.choice(theirs).uuid})
        if pins := [a for a in theirs if messy.VM_HOST.host in a.hosts]:
            choices += [{'dedicated-aggregate': rng.choice(pins).uuid}] * 6
        return rng.choice(choices)

    def _block(self):
        """Most logins have none. Others keep theirs, whatever is stored."""
        if self._rng.random() < 0.8:
            return {}
        if len(self._blocks) < 2:
            self._blocks.append(self._some_policy())
        return self._rng.choice(self._blocks)

    def audit(self, like=None):
        asked = like or self._judging() | self._traits()
        only_heals = 'no-probe', 'journal'
        flags = {k: v for k, v in asked.items() if k not in only_heals}
        return Run('audit', flags | {'format': 'json'})

    def _writing(self, name, asked, **details):
        files = {'journal': self._file('journal'), 'format': 'json'}
        return Run(name, asked | files, **details)

    def _judging(self):
        nova = self._world.cloud.nova
        asked = {'scheduler': nova.modes}
        if not self._policy_changes:
            asked['lessee'] = nova.lessee
            asked['exempt-project'] = (*nova.exempt,)
        # A probe takes more requests than the rest of a run together.
        if self._rng.random() < 0.8:
            return asked | {'no-probe': True}
        if 'host-filter' not in nova.modes and self._rng.random() < 0.5:
            asked['scheduler'] = ()  # It goes by the probe alone.
        return asked | {'no-probe': False}

    def _may_skip_the_probe(self):
        return not self.modes_have_changed and self._rng.random() < 0.8

    def _traits(self):
        return {'traits': 'on' if self._rng.random() < 0.25 else 'off'}

    def _narrowed(self):
        rng, cloud = self._rng, self._world.state.cloud
        nova = self._world.cloud.nova

        def one_of(items, chance=0.2):
            return items and rng.random() < chance and rng.choice(items)

        projects = [project.id for project in cloud.projects]
        machines = [p.uuid for p in cloud.providers if p.kind == 'compute']
        aggregates = [
            a.uuid for a in cloud.aggregates if not naive.is_bookkeeping(a)
        ]
        chosen = {
            'shared-pool': rng.random() < 0.15,
            'mode': one_of(['append'], 0.15),
            'adopt': one_of(aggregates, 0.15),
            'confine': nova.prefilter and one_of(projects, 0.15),
            'node': one_of(machines),
            'project': one_of(projects, 0.3),
            'ignore-code': one_of(_CODES),
            'ignore-node': one_of(machines),
            'ignore-project': one_of(projects),
            'ignore-aggregate': one_of(aggregates),
        }
        given = {flag: value for flag, value in chosen.items() if value}
        if not self._policy_changes:
            given.pop('confine', None)
        return self._judging() | self._traits() | given

    def _file(self, kind):
        return pathlib.Path(f'{kind}-{next(self._numbers)}')


class _FromAPlan(Run):
    @property
    def policy(self):
        return naive.policy_of_plan(self.asked['plan'])

    @property
    def flags(self):
        own = 'plan', 'journal', 'format', 'no-probe'
        return Run(self.name, {each: self.asked[each] for each in own}).flags
