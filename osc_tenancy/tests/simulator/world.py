"""The cloud of one history, its clock, and the story so far."""

import collections
import functools

from osc_tenancy.tests import naive
from osc_tenancy.tests.simulator import kernel, services


class State:
    """The cloud at one moment, and who reaches what in it."""

    def __init__(self, cloud, before=None):
        self.cloud, self.nova = cloud.view(), cloud.nova
        self.trait_names = frozenset(cloud.traits)
        on_it = naive.stored_policy(self.cloud)
        is_unmarked = naive.is_unmarked(self.cloud)
        #: The stored policy.
        self.policy = {
            flag: value
            for flag, value in on_it.items()
            if not is_unmarked or value == naive.DEFAULTS[flag]
        }
        meant = naive.DEFAULTS | (
            before.lost | before.policy if before else {}
        )
        #: The policy that is lost, as it was last stored.
        self.lost = {
            flag: on_it.get(flag, meant[flag])
            for flag in naive.POLICY.keys() - self.policy.keys()
            if flag in on_it or naive.witness(flag) in self.trait_names
        }

    @functools.cached_property
    def reach(self):
        return self.nova.reach(self.cloud)


class World:
    def __init__(self, rng, cloud):
        self.rng, self.cloud, self.kernel = rng, cloud, kernel.Kernel()
        self.state, self.story = None, []
        #: How often each thing that the simulator must meet was met.
        self.met = collections.Counter()
        #: Is called with each write's sender, and the state before it.
        self.on_change = None

    def note(self, line):
        self.story.append(f'{self.kernel.now:10.2f} {line}')

    def send(self, request, shell=None):
        """Have a service answer a command, or else an operator."""
        reply = self.answer(request)
        if request.is_write:
            who = f'[{shell.process.pid}]' if shell else 'operator'
            _, method, path, _, body, *_ = request
            self.note(f'{who} {method} {path} {body or ""}: {reply[0]}')
            if reply[0] < 300:
                self._count_checks(request)
                self._changed(shell, request)
        return reply

    def happen(self, event, *arguments):
        """Change the cloud in one of the ways that are no request."""
        self.note(f'{event}{arguments}')
        self.perform(event, *arguments)
        self._changed(None, None)

    def answer(self, request):
        return services.answer(self.cloud, request)

    def perform(self, event, *arguments):
        getattr(self.cloud, event)(*arguments)

    def rest(self):
        """Is called whenever no command is running."""

    def _count_checks(self, request):
        """Each check makes a flavor for the project that it asks from."""
        if request.path.startswith('/flavors/') and (
            access := (request.body or {}).get('addTenantAccess')
        ):
            is_light = access['tenant'] == self.cloud.admin.id
            self.met['light checks' if is_light else 'full probes'] += 1

    def _changed(self, shell, request):
        before, self.state = self.state, State(self.cloud, self.state)
        self.on_change(shell, request, before)
