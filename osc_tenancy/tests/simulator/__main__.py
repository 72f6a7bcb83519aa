"""Simulate histories: ``python -m osc_tenancy.tests.simulator --help``."""

import argparse
import collections
from concurrent import futures
import functools
import json
import logging
import multiprocessing
import os
import random
import sys
import traceback

from osc_tenancy.tests.simulator import coverage, cron, kernel
from osc_tenancy.tests.simulator.cloud import Cloud
from osc_tenancy.tests.simulator.history import History
from osc_tenancy.tests.simulator.world import World


def parse():
    parser = argparse.ArgumentParser(prog='./run simulate')
    parser.add_argument('--seed', type=int, default=0, help='the first seed')
    parser.add_argument('--histories', type=int, default=1)
    parser.add_argument('--workers', type=int, default=1)
    parser.add_argument(
        '--story', action='store_true', help='print all that happens'
    )
    parser.add_argument(
        '--real', action='store_true', help='on the real services too'
    )
    parser.add_argument(
        '--without-the-lock',
        action='store_true',
        help='break the lock, to show that the simulator can fail',
    )
    return parser.parse_args()


def prepare(args):
    logging.disable()
    kernel.install()
    if args.without_the_lock:
        from osc_tenancy.cloud import lock

        lock.Lock.acquire = lambda *_: False
        lock.Lock.require = lock.Lock.release = lambda _: None


def simulate(args, seed):
    """Return what one history met, and how it failed, if it did."""
    rng = random.Random(seed)
    if args.real:
        from osc_tenancy.tests.simulator import mirror

        world = mirror.Mirror(rng)
    else:
        world = World(rng, Cloud(rng))
    failure = None
    # The sandbox has one scheduler, and its clock cannot be moved.
    kind = cron.Watch if seed % 10 == 9 and not args.real else History
    try:
        kind(world, not args.real, not args.without_the_lock).live()
    except Exception as error:
        failure = f'{type(error).__name__}: {error}'
        world.note(traceback.format_exc())
    if args.story:
        print(*world.story, sep='\n', flush=True)
    return world.met, failure


def main():
    args = parse()
    seeds = range(args.seed, args.seed + args.histories)
    met, failed = collections.Counter(), 0
    with futures.ProcessPoolExecutor(
        args.workers, multiprocessing.get_context('fork'), prepare, (args,)
    ) as pool:
        results = pool.map(functools.partial(simulate, args), seeds)
        for seed, (its, failure) in zip(seeds, results, strict=True):
            met.update(its)
            if failure:
                failed += 1
                how = ' --real' if args.real else ''
                how += ' --without-the-lock' if args.without_the_lock else ''
                print(
                    f'{failure[:2000]}\n    To replay: ./run simulate '
                    f'--seed {seed} --story{how}',
                    flush=True,
                )
    print(json.dumps(dict(sorted(met.items()))))
    seldom = coverage.too_seldom(met)
    if seldom:
        print(f'Met too seldom: {", ".join(seldom)}')
    print(f'{len(seeds) - failed} passed, {failed} failed')
    return bool(failed or seldom)


if __name__ == '__main__':
    # The order of a set of strings must not change from one run to the next.
    if os.environ.get('PYTHONHASHSEED') != '0':
        os.environ['PYTHONHASHSEED'] = '0'
        os.execv(sys.executable, sys.orig_argv)
    sys.exit(main())
