"""One cloud's life: edits, commands that overlap, mishaps, and then calm."""

import contextlib
import dataclasses
import functools
import random
import tempfile

from msgspec.structs import replace

from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.simulator import operators, safety
from osc_tenancy.tests.simulator.commands import Commands, Run
from osc_tenancy.tests.simulator.operators import ADVICE_ON_DISK
from osc_tenancy.tests.simulator.oracle import Oracle
from osc_tenancy.tests.simulator.shell import Shell

EPISODES = 12
_PREFILTERS = 'prefilter', 'prefilter-required'


class History:
    def __init__(self, world, is_in_memory=True, expects_a_lock=True):
        self._world, self._rng, self._met = world, world.rng, world.met
        self._is_in_memory, self._expects_a_lock = is_in_memory, expects_a_lock
        self._oracle = Oracle(world, expects_a_lock)
        self._operators = operators.Operators(world)

    def live(self):
        # Retries draw their jitter from the global generator.
        random.seed(self._rng.random())
        # Files are named relative to it, so that a replay reads the same.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                return self._unfold()
            finally:
                self._world.kernel.close()

    def _unfold(self):
        self._set_up()
        for _ in range(EPISODES):
            self._episode()
        self._calm()

    def _set_up(self):
        rng, world = self._rng, self._world
        is_old = self._is_in_memory and rng.random() < 0.5
        if is_old:
            old = messy.cloud(rng)
            if rng.random() < 0.4:
                old = messy.with_shared_disk(rng, old)
            keeps_aggregates = rng.random() < 0.6
            world.cloud.load(old if keeps_aggregates else _bare(old))
        modes = rng.choice([*messy.MODES, *[('prefilter',)] * 5])
        version = world.cloud.version
        nova = naive.Nova(
            modes,
            mysql=self._is_in_memory and rng.random() < 0.5,
            reads_suffixed_keys=version > (2, 96)
            or (version == (2, 96) and rng.random() < 0.5),
        )
        # The owner filter has a policy of its own, in nova.conf.
        policy_changes = 'owner-filter' not in modes and rng.random() < 0.75
        if not policy_changes:
            exempt = [world.cloud.admin.id] if rng.random() < 0.2 else []
            nova = dataclasses.replace(
                nova,
                lessee=rng.choice(('both', *naive.LESSEE_POLICIES)),
                exempt=frozenset(exempt),
            )
        world.happen('configure', nova)
        self._commands = Commands(world, policy_changes)
        for _ in range(0 if is_old else 3):
            self._operators.add_project()
        for _ in range(0 if is_old else rng.randint(1, 5)):
            self._operators.enrol()

    def _episode(self):
        rng, commands = self._rng, self._commands
        for _ in range(rng.choice((0, 1, 1, 2, 3))):
            self._operators.act()
        if self._world.cloud.nova.prefilter and rng.random() < 0.03:
            self._change_mode()
            return
        if self._world.state.policy and rng.random() < 0.1:
            self._lose_the_policy()
            return
        runs = [commands.pick() for _ in range(rng.choice((1, 1, 1, 2, 2, 3)))]
        if not self._expects_a_lock:
            # Few pairs of commands can race, so spend the run on those.
            runs = [commands.heal(), commands.pick(('transfer', 'purge'))]
        for run in runs:
            self._start(
                run,
                delay=rng.random() * rng.choice((0, 0.3, 3)),
                mishap=commands.mishap() if rng.random() < 0.3 else None,
                thinks_for=rng.choice((*[None] * 8, 1, 90)),
            )
        if rng.random() < 0.2:
            self._world.kernel.after(rng.random(), self._edit_meanwhile)
        self._finish(runs)

    def _edit_meanwhile(self):
        if self._rng.random() < 0.6:
            self._operators.act(operators.ROUTINE)
        else:
            self._oracle.is_disturbed()
            self._operators.act()
        self._met['edits during a run'] += 1

    def _change_mode(self):
        """Edit nova.conf. Undo and purge must notice that by themselves."""
        commands, nova = self._commands, self._world.cloud.nova
        other = dict(zip(_PREFILTERS, reversed(_PREFILTERS), strict=True))
        modes = tuple(other.get(mode, mode) for mode in nova.modes)
        self._world.happen('configure', dataclasses.replace(nova, modes=modes))
        self._met['changes of mode'] += 1
        commands.modes_have_changed = True
        unaware = commands.pick(('undo', 'purge'))
        if 'scheduler' in unaware.asked:
            unaware.asked['scheduler'] = nova.modes
        self._alone(unaware)
        self._alone(commands.probe())

    def _lose_the_policy(self):
        """Even then, the next bare heal confines a new project."""
        world = self._world
        self._operators.lose_settings()
        self._operators.pool_the_disks()
        before = world.state
        self._operators.add_project()
        heal = self._alone(self._commands.heal())
        cloud, nova = world.state.cloud, world.state.nova
        new = set(cloud.projects) - set(before.cloud.projects)
        is_pooling = any(
            naive.meant_by(cloud, a) for a in naive.pools(before.cloud)
        )
        if self._commands.modes_have_changed and _pools_an_owned_node(cloud):
            # Heal must suit prefilter-required too, where the pool's key would
            # give the project a node that may be private.
            return
        if nova.modes == ('prefilter',) and is_pooling and heal.exit_code != 1:
            for project in () if naive.copied_markers(cloud) else new:
                self._met['new projects beside a loss'] += bool(before.lost)
                assert nova.naming(cloud, project.id), heal.shell.rows

    def _calm(self):
        """Liveness: with no more mishaps, one heal does all that heal can."""
        commands = self._commands
        first = commands.heal()
        modes = self._world.cloud.nova.modes
        while lost := self._world.state.lost:
            # What it named may have been deleted since.
            if self._alone(commands.restore(min(lost))).exit_code:
                unset = commands.restore(min(lost), as_it_was=False)
                assert self._alone(unset).exit_code == 0, unset
        if first.policy:
            # An undo may have stored the defaults in place of this policy.
            flags = {flag: first.asked[flag] for flag in first.policy}
            assert self._alone(commands.store(flags)).exit_code == 0
        if commands.modes_have_changed:
            # Until a weaker mode is accepted, heal must suit the old one too.
            self._alone(commands.store({'scheduler': modes}))
        first.asked |= {'no-probe': False, 'scheduler': modes}
        self._follow_advice_on_disk(first)
        self._alone(first)
        assert first.exit_code in (0, 3), first
        audit = self._alone(commands.audit(like=first.asked))
        assert first.exit_code == audit.exit_code, (first, audit.shell.rows)
        left = [r for r in audit.shell.rows if r['Fixed By'] == 'heal']
        assert not left, f'heal left what it could repair: {left}'
        held = {r['Node'] for r in first.shell.rows if r['Result'] == 'held'}
        for node, zone in naive.zone_members(self._world.state.cloud):
            self._met['nodes in zones'] += 1
            is_in = zone.uuid in node.aggregates
            assert is_in or node.uuid in held, f'{zone} lacks {node}'
        nova = safety.policy(first, self._world.state)
        if nova.modes == ('prefilter',):
            self._met['calm pre-filter clouds'] += 1
            self._no_hold_keeps_another_leak_open(nova, first)

    def _follow_advice_on_disk(self, heal):
        """Each piece of advice must work, and so not be given again."""
        asked = {k: v for k, v in heal.asked.items() if k != 'journal'}
        followed = set()
        while any(p.disk_from for p in self._world.state.cloud.providers):
            dry_run = Run('heal', asked | {'dry-run': True}, block=heal.block)
            advice = {
                found[0]: row['Reason']
                for row in self._alone(dry_run).shell.rows
                if (found := ADVICE_ON_DISK.search(row['Reason'] or ''))
            }
            assert followed.isdisjoint(advice), advice
            if not advice:
                return
            for reason in advice.values():
                self._operators.follow_advice_on_disk(reason)
                self._met['advice on disk'] += 1
            followed.update(advice)

    def _no_hold_keeps_another_leak_open(self, nova, heal):
        state = self._world.state
        cloud, held = state.cloud, heal.shell.rows
        if naive.copied_markers(cloud):
            return
        stuck = {
            row['Node'] or row['Target']
            for row in held
            if row['Result'] == 'held'
        }
        for project, node in safety.leaks(nova, state):
            # A project in no aggregate leaks onto every node, held or not.
            is_its_own_hold = nova.naming(cloud, project) and node in stuck
            assert is_its_own_hold, f'{project} still reaches {node}: {held}'

    def _alone(self, run):
        self._start(run)
        self._finish([run])
        return run

    def _start(self, run, delay=0, **circumstances):
        world = self._world
        block = {flag.replace('-', '_'): v for flag, v in run.block.items()}

        def start():
            run.shell = Shell(
                world, run.name, run.flags, block=block, **circumstances
            )
            run.shell.on_exit = functools.partial(self._note_exit, run)
            world.note(run)
            self._oracle.starts(run)
            run.shell.process.main.wake()

        world.kernel.after(delay, start)

    def _note_exit(self, run):
        said = run.shell.stderr.getvalue().strip().replace('\n', ' | ')
        self._world.note(
            f'[{run.shell.process.pid}] exit {run.exit_code}: {said}'
        )
        for row in run.shell.rows if 'journal' in run.asked else ():
            if row['Result'] != 'applied':
                self._world.note(
                    f'    {row["Result"]}: {row["Change"]}: {row["Reason"]}'
                )

    def _finish(self, runs):
        self._world.kernel.run()
        self._world.rest()
        for run in runs:
            self._oracle.ends(run)
            self._count(run)
            journal = run.asked.get('journal')
            # What others did meanwhile would pass for the run's own doing.
            is_its_own = run.before and not run.disturbed
            if journal and journal.exists() and is_its_own:
                self._commands.journalled.append(run)

    def _count(self, run):
        met = self._met
        met.update(['commands', run.name])
        met['overlapping commands'] += run.overlapped
        met['questions'] += run.shell.stdin.was_asked
        met[f'{run.name} writes'] += bool(run.before)
        met[f'{run.name} exits 3'] += run.exit_code == 3
        if run.mishap:
            met[run.mishap] += 1


def _bare(cloud):
    providers = [
        replace(p, aggregates=p.aggregates & {messy.DISK_AGGREGATE})
        for p in cloud.providers
    ]
    return replace(cloud, aggregates=(), providers=providers)


def _pools_an_owned_node(cloud):
    owned = {node.uuid for node in cloud.nodes if node.owner or node.lessee}
    return any(
        pool.uuid in provider.aggregates
        for pool in naive.pools(cloud)
        for provider in cloud.providers
        if provider.uuid in owned
    )
