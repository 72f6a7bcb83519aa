"""Weeks of operations on the real services, judged by the real scheduler."""

import collections
import os
import random

from osc_tenancy.tests import messy, naive, weeks
from osc_tenancy.tests.functional import base, live

STEPS = int(os.environ.get('TENANCY_REAL_STEPS', '60'))
# The cloud is then emptied, and Nova is set up another way.
STEPS_A_CLOUD = 40
# The least number of times, per step, that each must happen.
COVERAGE = {
    'commands that wrote': 0.06,
    'writes beside private nodes': 0.06,
    'writes beside own nodes': 0.06,
    'writes beside shared capacity': 0.06,
}
# A short run cannot count on these.
LONG_RUN = 500
LONG_COVERAGE = {
    'commands that wrote': 0.1,
    'narrowed heals that wrote': 0.01,
    'heals that were held': 0.01,
    'saved plans': 0.01,
    'stops': 0.004,
    'undos after later changes': 0.02,
    'undos that were held': 0.004,
    'undos that restore': 0.002,
}


class TestWeeks(base.CloudTest):
    def test_even_seeds(self):
        self.live_through(first_seed=0)

    def test_odd_seeds(self):
        self.live_through(first_seed=1)

    def live_through(self, first_seed):
        steps, self.checked = STEPS // 2, collections.Counter()
        for number, done in enumerate(range(0, steps, STEPS_A_CLOUD)):
            seed = first_seed + 2 * number
            with self.subTest(seed=seed):
                self.one_cloud(seed, min(STEPS_A_CLOUD, steps - done))
        print(f'{steps} steps: {dict(self.checked)}')
        least = COVERAGE | (LONG_COVERAGE if steps >= LONG_RUN else {})
        self.assertEqual(
            {},
            {
                name: self.checked[name]
                for name, share in least.items()
                if self.checked[name] < max(1, share * steps)
            },
            'too few steps reached these assertions',
        )

    def one_cloud(self, seed, steps):
        rng, box = random.Random(seed), self.box
        box.reset()
        nova = naive.Nova(
            rng.choice([*messy.MODES, *[('prefilter',)] * 4]),
            lessee=rng.choice(('both', 'both', 'exclusive', 'ignore')),
            exempt=frozenset([box.admin_project] * (rng.random() < 0.15)),
            mysql=box.database == 'mariadb',
            reads_suffixed_keys=box.release != 'zed',
        )
        world = live.Live(self, nova, rng)
        life = weeks.Weeks(self, world, nova)
        try:
            for _ in range(3):
                life.add_project(rng)
            for _ in range(4):
                life.enrol(rng)
            for _ in range(steps):
                life.step(rng)
        except Exception as error:
            error.add_note(
                '\n'.join([str(nova), *world.story, str(world.cloud())])
            )
            raise
        finally:
            self.checked.update(life.checked + world.counts)
