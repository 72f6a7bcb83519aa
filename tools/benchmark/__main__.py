"""Time the commands against their rivals, on seeded real services.

Each figure is the median of the runs. A ratio is a row's wall time over the
first row's, except where a scenario says that it goes by CPU. CPU is in
seconds; a service whose CPU nears the wall time is the limit, since each is
one Python process.
"""

import argparse
import dataclasses
import os
import pathlib
import platform
import sys
import time
import typing

from tools import sandbox
from tools.benchmark import other_commit, race, scenarios


class _Choice(typing.NamedTuple):
    scenario: str
    #: Another commit to race, or '' for none.
    commit: str


def _choice(text: str) -> _Choice:
    scenario, _, commit = text.partition('@')
    if scenario not in scenarios.ALL:
        raise argparse.ArgumentTypeError(f'no such scenario: {scenario}')
    return _Choice(scenario, commit)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog='python -m tools.benchmark',
        description=__doc__,
        epilog='scenarios:\n'
        + '\n'.join(
            f'  {name:12}{scenario.__doc__}'
            for name, scenario in scenarios.ALL.items()
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        'scenarios',
        nargs='*',
        default=[*map(_choice, scenarios.ALL)],
        type=_choice,
        metavar='SCENARIO[@COMMIT]',
        help='default: all. A commit does whatever "ours" does, as a rival',
    )
    parser.add_argument(
        '--quick',
        action='store_true',
        help='use tiny fleets and single runs, to check that it all works',
    )
    parser.add_argument(
        '--plot',
        type=pathlib.Path,
        metavar='FILE',
        help='draw audit, heal and latency as an SVG (needs matplotlib)',
    )
    return parser.parse_args()


def run(choices: list[_Choice], quick: bool) -> list[race.Result]:
    results = []
    with sandbox.Sandbox(compute=False) as box:
        print(
            f'{os.cpu_count()} cores, Python {platform.python_version()}, '
            f'{box.release} services on {box.database}'
        )
        bench = scenarios.Scenarios(box, quick)
        commits = {each.commit for each in choices if each.commit}
        trees = {c: other_commit.install(c, box.home) for c in commits}

        def run_one(each: race.Race, commit: str) -> race.Result:
            if commit:
                each = other_commit.entered(each, commit, trees[commit])
            runs = 1 if quick else each.runs
            return race.run(box, dataclasses.replace(each, runs=runs))

        for commit in commits or ['']:
            for each in bench.warm_up():
                run_one(each, commit)
        for name, commit in choices:
            started = time.monotonic()
            for each in scenarios.ALL[name](bench):
                results.append(run_one(each, commit))
                print(f'\n[{name}] {results[-1]}', flush=True)
            took = time.monotonic() - started
            print(f'[{name}] took {took:.0f} s', flush=True)
    return results


def main() -> int:
    args = parse_arguments()
    if args.plot:
        # Before the run, so that a missing matplotlib wastes no time.
        from tools.benchmark import plot

    results = run(args.scenarios, args.quick)
    if args.plot:
        drawn = [
            each for each in results if each.race.plotted and each.medians
        ]
        if not drawn:
            sys.exit('Nothing to plot: run audit, heal or latency.')
        plot.save(drawn, args.plot)
    return 1 if any(result.failures for result in results) else 0


if __name__ == '__main__':
    try:
        sys.exit(main())
    except sandbox.SandboxError as error:
        sys.exit(str(error))
