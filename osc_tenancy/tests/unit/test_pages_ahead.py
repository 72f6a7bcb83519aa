from concurrent import futures
import random
import unittest
import urllib.parse

from osc_tenancy import errors
from osc_tenancy.cloud import node_list
from osc_tenancy.cloud.pages_ahead import PagesAhead

PAGE = 50


class Fleet:
    """Pages as Ironic does, while a few nodes come and go between requests."""

    def __init__(self, rng, size, churn):
        self._rng, self._churn = rng, churn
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
        page = sorted(each for each in self.nodes if each > marker)[:PAGE]
        return {
            'nodes': [{'uuid': each} for each in page],
            'next': len(page) == PAGE,
        }

    def listed(self, guesses):
        with futures.ThreadPoolExecutor(1) as pool:
            ahead = PagesAhead(pool, 4, lambda: guesses)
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
        fleet = Fleet(random.Random(1), 20 * PAGE - 1, churn=0)
        self.assertEqual(sorted(fleet.nodes), fleet.listed(fleet.nodes))
        self.assertLessEqual(len(fleet.markers), 21)
