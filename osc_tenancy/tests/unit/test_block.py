"""The tenancy block of clouds.yaml."""

import argparse
import unittest

from osc_tenancy import errors
from osc_tenancy.v1 import block, flags


def merged(settings, *argv):
    parser = argparse.ArgumentParser()
    for flag in flags.ALL:
        flag.add_to(parser)
    return block.merge(parser.parse_args(argv), flags.ALL, settings)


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
            (['prefilter'], 'off', 50, ['2024'], None),
            (
                chosen.scheduler,
                chosen.traits,
                chosen.max_revoke,
                chosen.shared_owner,
                chosen.lessee,
            ),
        )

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
            ([], False, ['b']),
            (chosen.scheduler, chosen.shared_pool, chosen.ignore_node),
        )

    def test_mistakes_are_named(self):
        for settings, cause in (
            (['scheduler'], 'must be a mapping'),
            ({'shared_owners': 'a'}, 'Did you mean shared_owner'),
            ({'scheduler': 'prefilter, host-filter'}, 'must be one of'),
            ({'lessee': ['both']}, 'must be one of'),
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
