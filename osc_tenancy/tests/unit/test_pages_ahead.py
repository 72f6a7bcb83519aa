from concurrent import futures
import random
import threading
import unittest
import urllib.parse

from osc_tenancy import errors
from osc_tenancy.cloud import node_list
from osc_tenancy.cloud.pages_ahead import PagesAhead


class Fleet:
    """Pages as Ironic does, while a few nodes come and go between requests."""

    def __init__(self, rng, size, churn, page=50):
        self._rng, self._churn, self._page = rng, churn, page
        self.nodes = self.new(size)
        self.lasting, self.markers = set(self.nodes), []

    def new(self, count):
        return {f'{self._rng.getrandbits(32):08x}' for _ in range(count)}

    def get(self, path):
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(path).query))
        marker = query.get('marker', '')
        self.markers.append(marker)
        gone = set(self._rng.sample(sorted(self.nodes), self._churn))
        self.nodes = self.nodes - gone | self.new(self._churn)
        self.lasting -= gone
        if marker and marker not in self.nodes:
            raise errors.ServiceError('no such node', 404)
        page = sorted(each for each in self.nodes if each > marker)[
            : self._page
        ]
        return {
            'nodes': [{'uuid': each} for each in page],
            'next': len(page) == self._page,
        }

    def listed(self, guesses, threads=1):
        with futures.ThreadPoolExecutor(threads) as pool:
            ahead = PagesAhead(pool, lambda: guesses)
            nodes = node_list.each_node(self.get, ('uuid',), ahead)
            return [node['uuid'] for node in nodes]


class TestPagesAhead(unittest.TestCase):
    def test_no_guess_and_no_churn_loses_or_repeats_a_node(self):
        for seed in range(200):
            rng = random.Random(seed)
            fleet = Fleet(rng, rng.randrange(20, 600), rng.choice((0, 1, 9)))
            known = rng.choice((0, 0.5, 0.97, 1))
            guesses = [u for u in sorted(fleet.nodes) if rng.random() < known]
            listed = fleet.listed([*guesses, *fleet.new(rng.choice((0, 90)))])
            self.assertLessEqual(fleet.lasting, set(listed), seed)
            self.assertEqual(len(set(listed)), len(listed), seed)

    def test_right_guesses_cost_at_most_one_more_page(self):
        for page, size, most in (
            (50, 999, 21),
            (3, 4, 2),
            (1000, 999, 1),
            (1000, 9999, 11),
        ):
            fleet = Fleet(random.Random(1), size, 0, page)
            self.assertEqual(sorted(fleet.nodes), fleet.listed(fleet.nodes))
            self.assertLessEqual(len(fleet.markers), most)

    def test_later_pages_do_not_wait_for_the_first(self):
        fleet = Fleet(random.Random(1), 2500, 0, 1000)
        all_three, get = threading.Barrier(3, timeout=30), fleet.get

        def get_together(path):
            all_three.wait()
            return get(path)

        fleet.get = get_together
        listed = fleet.listed(fleet.nodes, threads=3)
        self.assertEqual(sorted(fleet.nodes), listed)
