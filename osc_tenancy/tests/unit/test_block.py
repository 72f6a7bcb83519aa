"""The tenancy block of clouds.yaml."""

import argparse
import unittest

from osc_tenancy import errors, flags
from osc_tenancy.cli import options
from osc_tenancy.v1 import arguments


def merged(block, *argv):
    parser, every = argparse.ArgumentParser(), flags.ALL.values()
    arguments.add(parser, every)
    typed = arguments.typed(parser.parse_args(argv), every)
    return options.merge(typed, block, every)


class TestBlock(unittest.TestCase):
    def test_values_as_people_write_them(self):
        chosen = merged(
            {
                'scheduler': 'prefilter',
                'traits': False,
                'max_revoke': '50%',
                'shared_owner': [2024],
                'lessee': None,
            }
        )
        self.assertEqual(
            {
                'scheduler': ('prefilter',),
                'traits': ('off',),
                'max-revoke': ('50%',),
                'shared-owner': ('2024',),
            },
            chosen.given,
        )
        self.assertEqual(50, chosen.healing.max_revoke)

    def test_flags_win(self):
        settings = {
            'scheduler': ['host-filter'],
            'shared_pool': True,
            'ignore_node': ['a'],
        }
        chosen = merged(
            settings,
            '--nova-conf',
            'f',
            '--no-shared-pool',
            '--ignore-node',
            'b',
        )
        self.assertEqual(
            {
                'nova-conf': ('f',),
                'shared-pool': ('false',),
                'ignore-node': ('b',),
            },
            chosen.given,
        )

    def test_a_flag_that_repeats_the_block_keeps_its_metrics(self):
        block = {'metrics_file': 'm.prom', 'lessee': 'ignore'}
        for lessee, expected in ('ignore', 'm.prom'), ('both', None):
            typed = {'lessee': (lessee,)}
            self.assertEqual(expected, options.metrics_file(typed, block))

    def test_mistakes_are_named(self):
        for settings, cause in (
            (['scheduler'], 'must be a mapping'),
            ({'shared_owners': 'a'}, 'Did you mean shared_owner'),
            ({'scheduler': 'prefilter, host-filter'}, 'must be prefilter or'),
            ({'lessee': ['both']}, 'must be both or'),
            ({'concurrency': '0'}, 'between 1 and 64'),
            ({'max_revoke': 'nan'}, 'between 0 and 100'),
            ({'shared_owner': [False]}, 'quote it'),
            ({'shared_pool': 'maybe'}, 'true or false'),
            ({'scheduler': 'prefilter', 'nova_conf': 'f'}, 'not both'),
        ):
            with (
                self.subTest(settings),
                self.assertRaisesRegex(errors.TenancyError, cause),
            ):
                merged(settings)
