"""The judge of each write and each exit code. It uses none of the product."""

import signal

from osc_tenancy.tests import naive
from osc_tenancy.tests.simulator import honesty, safety

_PLANNING = 'heal', 'node transfer', 'undo', 'purge'


class Oracle:
    def __init__(self, world, expects_a_lock):
        self._world, self._met = world, world.met
        self._expects_a_lock = expects_a_lock
        self._running, self._holder = {}, None
        world.on_change = self._changed

    def starts(self, run):
        for other in self._others():
            other.overlapped = run.overlapped = True
        run.states.append(self._world.state)
        self._running[run.shell] = run

    def is_disturbed(self):
        for run in self._others():
            run.disturbed = True

    def ends(self, run):
        del self._running[run.shell]
        said = run.shell.stderr.getvalue()
        stopped = 128 + signal.SIGTERM, -signal.SIGINT, -signal.SIGKILL
        assert run.exit_code in (0, 1, 3, -signal.SIGTERM, *stopped), run
        assert '--debug shows' not in said, (run, said)
        if run.disturbed:
            return
        if run.exit_code == 0:
            self._is_honest(run)
        is_orderly = run.exit_code in (0, 3) or run.mishap == 'signal'
        if run.before and run.name in _PLANNING and is_orderly:
            self._left_nobody_out(run)

    def _others(self):
        return [r for r in self._running.values() if r.exit_code is None]

    def _changed(self, shell, request, old):
        new = self._world.state
        for each in self._others():
            each.states.append(new)
        if not (run := self._running.get(shell)):
            return
        if self._is_about_the_lock(run, old, new):
            return
        if self._expects_a_lock:
            assert self._holder is run, f'{run} writes without the lock'
        if run.name == 'purge' and not run.asked['yes']:
            assert run.shell.stdin.isatty(), f'{run} writes without a yes'
        if not run.before:
            run.before = old
            run.rules = run.name in _PLANNING and safety.Rules(run)
        run.after = new
        self._keeps_the_policy(run, old, new)
        if run.name not in _PLANNING:
            assert old.reach == new.reach, run
        elif not run.disturbed:
            harm = run.rules.broken_by(old, new)
            assert not harm, f'{run} did harm: {harm}'
            self._met['writes beside own nodes'] += bool(run.rules.own)
            self._met['writes beside shared ones'] += bool(run.rules.shared)
            self._met.update(run.rules.circumstances)

    def _keeps_the_policy(self, run, old, new):
        if run.name in ('heal', 'node transfer', 'probe'):
            assert old.policy.items() <= new.policy.items(), (
                f'{run} undid policy'
            )
            assert old.lost.keys() <= new.lost.keys(), f'{run} hid a loss'
            self._met['policies that heal stores'] += old.policy != new.policy
        elif run.name != 'undo' and not run.disturbed and not run.mishap:
            assert new.lost.keys() <= old.lost.keys(), f'{run} lost a policy'

    def _is_about_the_lock(self, run, old, new):
        before, after = (naive.lock(state.cloud) for state in (old, new))
        if before == after:
            return False
        assert not run.shell.stdin.is_asking, f'{run} asks with the lock'
        if not after:
            self._holder, run.left = None, new
        elif not before or naive.holder(before) != naive.holder(after):
            self._met['locks taken over'] += bool(
                before and self._holder is not run
            )
            # What it wrote in an earlier turn was only a probe.
            self._holder, run.before, run.after = run, None, None
        else:
            self._met['locks renewed'] += 1
        return True

    def _is_honest(self, run):
        # A command that only reads cannot know of a write that it overlaps.
        if run.name == 'audit' and len(run.states) > 1:
            return
        goal = honesty.GOALS[run.name]
        last = run.left or run.after
        wrong = [goal(run, each) for each in ([last] if last else run.states)]
        assert not all(wrong), f'{run} exited 0, despite {wrong[-1]}'
        self._met[f'{run.name} exits 0'] += 1

    def _left_nobody_out(self, run):
        if run.name != 'purge':
            harm = run.rules.broken_at_the_end()
            assert not harm, f'{run} ended with {harm}'
            return
        nova = safety.policy(run, run.before)
        could = run.rules.own | run.rules.shared
        stranded = {p for p, _ in could} - {p for p, _ in run.after.reach}
        assert not stranded, f'{run} left {stranded} nowhere, under {nova}'
