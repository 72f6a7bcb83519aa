"""Cron's heals over hours and days, while nova.conf changes under them."""

from concurrent import futures
import dataclasses
import itertools
import logging
import multiprocessing
import random

from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.simulator import kernel, shell
from osc_tenancy.tests.simulator.cloud import Cloud
from osc_tenancy.tests.simulator.commands import Run
from osc_tenancy.tests.simulator.history import History
from osc_tenancy.tests.simulator.world import World

FIVE_MINUTES, HOUR, DAY = 300, 3600, 86400
PROTECTED = (
    ('prefilter',),
    ('prefilter-required',),
    ('owner-filter',),
    ('prefilter', 'owner-filter'),
    ('prefilter-required', 'owner-filter'),
)


def barriers(modes):
    """The strict pre-filter does all that the plain one does."""
    return {*modes, *(['prefilter'] if 'prefilter-required' in modes else ())}


class Cron(History):
    """A small, tidy cloud that heal alone looks after."""

    def _set_up_under(self, modes, **flags):
        self._modes, self._flags = modes, flags
        self._journals, self._probed_at = itertools.count(), None
        self._configure(modes)
        for _ in range(2):
            self._operators.add_project()
        for number, project in enumerate(self._world.state.cloud.projects[1:]):
            uuid, host = self._world.cloud.new_uuid(), messy.IRONIC_HOSTS[0]
            self._world.happen('enrol', uuid, f'n{number}', project.id, host)

    def _configure(self, modes):
        self._world.happen('configure', naive.Nova(modes))

    def _heal(self, after=FIVE_MINUTES, mishap=None):
        """Run when the clock next shows a multiple of ``after``."""
        asked = {
            'journal': f'journal-{next(self._journals)}',
            'format': 'json',
            'traits': 'off',
            'shared-pool': True,
        }
        run, cloud = Run('heal', asked | self._flags), self._world.cloud
        # Until it has checked, heal goes by the modes that used to be.
        run.disturbed = cloud.nova.modes != self._modes or cloud.other_nova
        self._start(run, after - self._world.kernel.now % after, mishap=mishap)
        self._world.kernel.run()
        self._oracle.ends(run)
        self._count(run)
        self._never_records_more_than_is_true()
        return run

    def _never_records_more_than_is_true(self):
        cloud = self._world.cloud
        probe = naive.last_probe(self._world.state.cloud)
        if probe.get('at') != self._probed_at:
            self._probed_at = probe['at']
            for nova in filter(None, (cloud.nova, cloud.other_nova)):
                assert barriers(probe['modes']) <= barriers(nova.modes), probe


class Watch(Cron):
    """No heal exits 0 on a reverted cloud later than the interval allows."""

    def _unfold(self):
        rng, cloud = self._rng, self._world.cloud
        modes, interval = rng.choice(PROTECTED), rng.choice((HOUR, HOUR, 900))
        stated = modes if rng.random() < 0.5 else ()
        self._set_up_under(
            modes, scheduler=stated, **{'check-interval': interval}
        )
        assert self._heal().exit_code == 0
        # Where no light check works, a full probe is made only each hour.
        self._allowed, self._since = interval, 0
        if rng.random() < 0.2:
            cloud.over_quota.add(cloud.admin.id)
            self._allowed = HOUR
        for _ in range(40):
            if rng.random() < 0.15:
                self._edit_nova_conf()
            if rng.random() < 0.1:
                self._operators.add_project()
            self._judge_a_heal()
        cloud.other_nova, cloud.placement_fails_at = None, ()
        self._configure(modes)
        # An hour after the last failure, and a lease after the last kill.
        self._heal(HOUR)
        last = self._heal(HOUR), self._heal()
        assert last[-1].exit_code == 0, last[-1].shell.stderr.getvalue()

    def _edit_nova_conf(self):
        rng, cloud, modes = self._rng, self._world.cloud, self._modes
        if cloud.nova.modes != modes or cloud.other_nova:
            cloud.other_nova = None
            self._configure(modes)
        elif rng.random() < 0.25:
            cloud.other_nova = dataclasses.replace(cloud.nova, modes=())
        else:
            fallen = ('prefilter',) if 'prefilter' not in modes else ()
            self._configure(rng.choice(((), (), fallen)))
            self._since = self._world.kernel.now

    def _judge_a_heal(self):
        rng, world, cloud = self._rng, self._world, self._world.cloud
        first = cloud.requests + rng.randint(1, 3)
        fails = range(first, first + rng.choice((1, 1, 4, 99)))
        cloud.placement_fails_at = fails if rng.random() < 0.15 else ()
        mishap = None
        if rng.random() < 0.1:
            name, at = rng.choice(shell.MISHAPS), rng.randint(1, 40)
            mishap = shell.Mishap(name, at, True, rng.random() < 0.5)
        asked_before = cloud.requests
        step = rng.choice((*[FIVE_MINUTES] * 5, *[1200] * 4, 6 * HOUR))
        began = world.kernel.now + step - world.kernel.now % step
        run = self._heal(step, mishap)

        asked = range(asked_before + 1, cloud.requests + 1)
        self._met['checks of schedulers that disagree'] += bool(
            asked and cloud.other_nova
        )
        if not set(asked).isdisjoint(cloud.placement_fails_at):
            self._met['checks that Placement fails'] += 1
            self._allowed = HOUR
            if len(asked) <= 2:
                # To one request of a light check, that is the pre-filter.
                self._since = world.kernel.now
        if run.mishap:
            self._allowed = HOUR
        if cloud.nova.modes == self._modes:
            return
        lost = barriers(self._modes) - barriers(cloud.nova.modes)
        allowed = DAY if lost == {'prefilter-required'} else self._allowed
        self._met['reverts noticed'] += run.exit_code == 3
        if run.exit_code == 0:
            self._met['exits 0 on a reverted cloud'] += 1
            late = began - self._since - allowed
            assert late <= 0, f'{run} exited 0, {late:.0f} s too late'


class Day(Cron):
    """A day of five-minute cron, after the heal that protected the cloud."""

    def __init__(self, world, modes, then, has_quota):
        super().__init__(world)
        self._story = modes, then, has_quota

    def _unfold(self):
        (modes, then, has_quota), cloud = self._story, self._world.cloud
        self._set_up_under(modes)
        self._heal()
        self._configure(then)
        if not has_quota:
            cloud.over_quota.add(cloud.admin.id)
        self._met.clear()
        runs = [self._heal() for _ in range(DAY // FIVE_MINUTES)]
        return {
            'light checks': self._met['light checks'],
            'full probes': self._met['full probes'],
            'exits 0': sum(run.exit_code == 0 for run in runs),
            'mails': sum(bool(run.shell.stderr.getvalue()) for run in runs),
        }


class Sweep(Cron):
    """An error at each request of a probe, ours or the scheduler's."""

    def __init__(self, world, modes):
        super().__init__(world)
        self._story = modes

    def _unfold(self):
        cloud, cases = self._world.cloud, 0
        self._set_up_under(self._story)
        for first, count in itertools.product(range(1, 11), (1, 2, 3, 4, 99)):
            first += cloud.requests
            cloud.placement_fails_at = range(first, first + count)
            cases += 1
            self._probe(None)
        cloud.placement_fails_at = ()
        for name in 'error', 'false refusal', 'lost reply':
            for at in itertools.count(1):
                cases += 1
                if not self._probe(shell.Mishap(name, at, False, at % 2)):
                    break
        return cases

    def _probe(self, mishap):
        run = Run('probe', {})
        self._start(run, 1, mishap=mishap)
        self._finish([run])
        self._never_records_more_than_is_true()
        return run.mishap


def in_a_process(kind, *story):
    """The simulator replaces the clock, so it needs a process of its own."""
    context = multiprocessing.get_context('forkserver')
    with futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_live, kind, *story).result()


def _live(kind, *story):
    logging.disable()
    kernel.install()
    rng = random.Random(0)
    return kind(World(rng, Cloud(rng)), *story).live()
