"""Seeded messy clouds, each with the naive scheduler that judges it."""

import random

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, Settings
from osc_tenancy.tests import messy, naive
from osc_tenancy.tests.in_memory import InMemory
from osc_tenancy.tests.weeks import Request


class World(InMemory):
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        cloud, rules = (
            messy.cloud(rng),
            Rules(rng.choice(('both', 'exclusive', 'ignore'))),
        )
        self.nova = naive.Nova(
            rng.choice(messy.MODES),
            rules.lessee,
            mysql=rng.random() < 0.5,
            reads_suffixed_keys=cloud.nova_version >= (2, 96),
        )
        scheduler = Scheduler.from_modes(self.nova.modes, rules)
        self.request = Request(Settings(scheduler, rules))
        super().__init__(cloud, self.nova)

    def leaks(self, cloud):
        return {
            (project, provider)
            for project, provider in self.nova.reach(cloud)
            if self.nova.holders(cloud, provider)
            and not self.nova.entitled(cloud, project, provider)
        }
