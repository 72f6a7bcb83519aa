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

from tools import sandbox
from tools.benchmark import other_commit, race, scenarios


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
        'scenarios', nargs='*', metavar='SCENARIO', help='default: all'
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
    parser.add_argument(
        '--against',
        metavar='COMMIT',
        help='have this commit do whatever "ours" does, as another rival',
    )
    args = parser.parse_args()
    if unknown := set(args.scenarios) - scenarios.ALL.keys():
        parser.error(f'no such scenario: {", ".join(sorted(unknown))}')
    return args


def run(
    names: list[str], quick: bool, against: str | None
) -> list[race.Result]:
    results = []
    with sandbox.Sandbox(compute=False) as box:
        print(
            f'{os.cpu_count()} cores, Python {platform.python_version()}, '
            f'{box.release} services on {box.database}'
        )
        bench = scenarios.Scenarios(box, quick)
        tree = other_commit.install(against, box.home) if against else None

        def run_one(each: race.Race) -> race.Result:
            if against and tree:
                each = other_commit.entered(each, against, tree)
            runs = 1 if quick else each.runs
            return race.run(box, dataclasses.replace(each, runs=runs))

        for each in bench.warm_up():
            run_one(each)
        for name in names:
            started = time.monotonic()
            for each in scenarios.ALL[name](bench):
                results.append(run_one(each))
                print(f'\n[{name}] {results[-1]}', flush=True)
            took = time.monotonic() - started
            print(f'[{name}] took {took:.0f} s', flush=True)
    return results


def main() -> int:
    args = parse_arguments()
    if args.plot:
        # Before the run, so that a missing matplotlib wastes no time.
        from tools.benchmark import plot

    results = run(
        args.scenarios or list(scenarios.ALL), args.quick, args.against
    )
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
