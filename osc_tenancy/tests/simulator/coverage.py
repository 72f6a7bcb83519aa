"""What a run of the simulator must have met, or it has shown too little."""

from osc_tenancy.tests.simulator import honesty, shell

# A shorter run, such as the replay of one seed, cannot count on anything.
_ENOUGH_COMMANDS = 1000
# The least number of times in 1,000 commands.
_LEAST = {
    'overlapping commands': 250,
    'edits during a run': 50,
    'changes of mode': 4,
    'questions': 30,
    'locks renewed': 100,
    'locks taken over': 5,
    'writes beside own nodes': 1000,
    'writes beside shared ones': 1000,
    'calm pre-filter clouds': 8,
    'nodes in zones': 3,
    'policies that heal stores': 5,
    'writes beside shared disk': 100,
    'writes with a policy lost': 100,
    'writes beside pinned machines': 300,
    'writes beside a dedicated host': 30,
    'new projects beside a loss': 0.3,
    'light checks': 20,
    'full probes': 50,
    'reverts noticed': 3,
    'exits 0 on a reverted cloud': 1,
    'checks that Placement fails': 2,
    'checks of schedulers that disagree': 2,
    **dict.fromkeys(shell.MISHAPS, 3),
    **{f'{name} exits 0': 3 for name in honesty.GOALS},
    **{f'{name} writes': 1 for name in honesty.GOALS if name != 'audit'},
    **{
        f'{name} exits 3': 5
        for name in ('audit', 'heal', 'node transfer', 'undo', 'purge')
    },
}


def too_seldom(met):
    if met['commands'] < _ENOUGH_COMMANDS:
        return []
    share = met['commands'] / 1000
    return [
        name for name, least in _LEAST.items() if met[name] < least * share
    ]
