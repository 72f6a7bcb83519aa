"""The rules of the bulk Placement query, as tables of cases.

Most cases ask for 16 keys, which form this grid:

    a b c d
    e f g h
    i j k l
    m n o p
"""

import dataclasses
import itertools
import math
import unittest

from hypothesis import given, settings, strategies

from osc_tenancy import errors
from osc_tenancy.cloud import grid, placement
from osc_tenancy.cloud.run import Run

SIXTEEN = 'abcdefghijklmnop'


def nth(number):
    """Return a key as long as an aggregate's UUID."""
    return f'{number:036}'


def numbered(count):
    return [nth(number) for number in range(count)]


def providers_with(keys, count):
    return {f'node-{number}': keys for number in range(count)}


@dataclasses.dataclass
class Case:
    name: str
    # Each provider's keys. A string stands for its letters.
    providers: dict
    # How many filtered provider lists are requested.
    lists: int
    keys: str | list = SIXTEEN
    # The providers that take a request of their own.
    reads: tuple = ()
    # New keys, or None to delete a provider, once the grid's 4 rows are read.
    changes: dict = dataclasses.field(default_factory=dict)
    # The result, if it is not the same as ``providers``.
    found: dict | None = None


class FakePlacement:
    """The two calls that the grid makes, on providers held in memory."""

    def __init__(self, providers, changes=None, most_keys=math.inf):
        self.try_long_queries = True
        self.most_keys, self.refused = most_keys, 0
        self.providers = dict(providers)
        self.generations = dict.fromkeys(providers, 0)
        self.changes = changes or {}
        self.lists, self.reads, self.attributes = [], [], set()

    def having_any(self, attribute, keys):
        if len(keys) > self.most_keys:
            self.refused += 1
            raise errors.ServiceError('Placement did not answer')
        if len(self.lists) == 4:
            for uuid, new_keys in self.changes.items():
                self.providers[uuid] = new_keys
                self.generations[uuid] += 1
        self.lists.append(keys)
        self.attributes.add(attribute)
        return [
            placement.Row(uuid, uuid, self.generations[uuid], None)
            for uuid, its_keys in self.providers.items()
            if set(its_keys or ()) & set(keys)
        ]

    def read(self, uuid, attribute):
        self.reads.append(uuid)
        self.attributes.add(attribute)
        keys = self.providers[uuid]
        return None if keys is None else frozenset(keys)


def index_of(service, attribute='aggregates'):
    # One thread, so that the requests arrive in a known order.
    return grid.Index(Run(concurrency=1), service, attribute)


def as_sets(keys_by_provider):
    return {uuid: set(keys) for uuid, keys in keys_by_provider.items() if keys}


class TestGrid(unittest.TestCase):
    def check(self, *cases):
        for case in cases:
            with self.subTest(case.name):
                service = FakePlacement(case.providers, case.changes)
                index = index_of(service)
                index.add_sparse(list(case.keys))
                found = case.providers if case.found is None else case.found
                self.assertEqual(as_sets(found), as_sets(index.found))
                self.assertEqual(case.lists, len(service.lists))
                self.assertCountEqual(case.reads, service.reads)

    def test_few_keys_take_a_request_each(self):
        self.check(
            Case('no keys', {'x': 'a'}, keys='', lists=0, found={}),
            Case('one key', {'x': 'a', 'y': ''}, keys='a', lists=1),
            Case('15 keys', {'x': 'afk'}, keys=SIXTEEN[:15], lists=15),
        )

    def test_one_key_is_found_where_its_row_and_column_cross(self):
        self.check(
            Case('no provider has a key', {'x': ''}, lists=8),
            Case('every cell', {key: key for key in SIXTEEN}, lists=8),
            Case('a shared key', providers_with('g', 100), lists=8),
            Case(
                'a short last row',
                {'x': 'q', 'y': 'e'},
                keys=SIXTEEN + 'q',
                lists=4 + 5,
            ),
            Case(
                'a key that was not asked for',
                {'x': 'az', 'y': 'z'},
                lists=8,
                found={'x': 'a'},
            ),
        )

    def test_several_keys_in_one_line_need_no_further_request(self):
        self.check(
            Case('two in a row', {'x': 'eh'}, lists=8),
            Case('two in a column', {'x': 'bn'}, lists=8),
            Case('whole lines', {'x': 'ijkl', 'y': 'cgko'}, lists=8),
        )

    def test_a_provider_in_several_rows_and_columns_is_read(self):
        self.check(
            Case(
                'opposite diagonals look the same in the lists',
                {'x': 'af', 'y': 'be', 'z': 'a'},
                lists=8,
                reads=('x', 'y'),
            ),
            Case('three corners', {'x': 'abe'}, lists=8, reads=('x',)),
            Case(
                'the read also shows a key that was not asked for',
                {'x': 'afz'},
                lists=8,
                reads=('x',),
                found={'x': 'af'},
            ),
        )

    def test_a_provider_that_changes_between_rows_and_columns_is_read(self):
        self.check(
            *(
                Case(
                    name,
                    {'x': before, 'steady': 'p'},
                    changes={'x': after},
                    lists=8,
                    reads=('x',),
                    found={'x': after, 'steady': 'p'},
                )
                for name, before, after in (
                    ('its old row and new column cross at b', 'a', 'f'),
                    ('it gains its first key', '', 'f'),
                    ('it loses its last key', 'a', ''),
                    ('it is deleted', 'a', None),
                    ('only its generation changes', 'a', 'a'),
                )
            )
        )

    def test_diagonals_tell_any_two_keys_apart(self):
        for keys in SIXTEEN, SIXTEEN + 'q', numbered(40):
            pairs = itertools.combinations(keys, 2)
            providers = {str(pair): pair for pair in pairs}
            service = FakePlacement(providers)
            index = index_of(service)
            index.add_sparse(list(keys))
            self.assertEqual(as_sets(providers), index.found)
            self.assertEqual([], service.reads)
            self.assertLess(len(service.lists), len(keys))

    def test_the_cheapest_way_is_taken_for_providers_in_doubt(self):
        few = providers_with('af', 4)
        self.check(
            Case('a few are read', few, lists=8, reads=tuple(few)),
            Case('more take the diagonals', providers_with('af', 5), lists=12),
            Case(
                'many in three rows take a request for each key',
                providers_with('afk', 13),
                lists=4 + 16,
            ),
            Case(
                'providers in a single row do not count',
                providers_with('ab', 17),
                lists=8,
            ),
        )

    def test_many_keys_go_in_long_queries(self):
        providers = {'x': [nth(0)], 'y': [nth(4899)]}
        self.check(Case('one grid', providers, 1 + 140, numbered(4900)))

    def test_a_long_query_is_refused_only_once(self):
        providers = {'x': [nth(0)], 'y': [nth(2699)]}
        service = FakePlacement(providers, most_keys=30)
        for _ in range(2):
            index = index_of(service)
            index.add_sparse(numbered(2700))
            self.assertEqual(as_sets(providers), index.found)
        self.assertEqual(1, service.refused)

    def test_requests_grow_with_the_square_root_of_the_keys(self):
        self.check(
            *(
                Case(
                    f'{count} keys',
                    {'first': [nth(0)], 'last': [nth(count - 1)]},
                    keys=numbered(count),
                    lists=lists,
                )
                for count, lists in ((100, 20), (400, 40), (900, 60))
            )
        )

    def test_more_keys_than_fit_in_the_urls_are_split(self):
        providers = {'x': [nth(899), nth(900)], 'y': [nth(900)]}
        self.check(
            Case('one over', providers, keys=numbered(901), lists=60 + 1),
            Case('a small grid', providers, keys=numbered(916), lists=60 + 8),
            Case('two full grids', providers, keys=numbered(1800), lists=120),
        )

    def test_one_long_key_makes_only_one_grid_small(self):
        keys = [*numbered(915), 'x' * 255]
        providers = {'x': [keys[-1], nth(20)]}
        self.check(Case('255 characters', providers, keys=keys, lists=8 + 60))

    def test_lookups_add_up_and_ask_for_the_given_attribute(self):
        service = FakePlacement({'x': 'afyz'})
        index = index_of(service, 'traits')
        index.add_each(['y'])
        index.add_sparse(list(SIXTEEN))
        index.add_each(['z'])
        self.assertEqual({'x': set('afyz')}, index.found)
        self.assertEqual({'traits'}, service.attributes)

    @settings(deadline=None)
    @given(
        strategies.lists(
            strategies.sets(strategies.sampled_from(numbered(40)), max_size=4),
            min_size=8,
        ),
        strategies.integers(0, 40),
    )
    def test_any_cloud_gives_exactly_the_keys_asked_for(self, key_sets, count):
        providers = {f'node-{n}': keys for n, keys in enumerate(key_sets)}
        asked = numbered(count)
        index = index_of(FakePlacement(providers))
        index.add_sparse(asked)
        self.assertEqual(
            as_sets({p: keys & set(asked) for p, keys in providers.items()}),
            as_sets(index.found),
        )
