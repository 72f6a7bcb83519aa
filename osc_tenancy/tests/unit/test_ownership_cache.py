"""The filter's cache, on a model of Ironic. Functional tests use the real."""

from concurrent import futures
import datetime
import random
import threading
import unittest
import urllib.parse

from osc_tenancy import errors
from osc_tenancy.scheduler import ownership_cache

SKEW = 90


class Ironic:
    """Stamps in whole seconds, as on MariaDB."""

    def __init__(self, count, page=1000, nulls_newest=False):
        self.page, self.nulls_newest = page, nulls_newest
        self.now = 1_800_000_000.0
        self.nodes = {}
        self.paths = []
        self.nodes_sent = 0
        self.before_request = lambda: None
        for number in range(count):
            self.add(f'n{number:04}', 'acme')

    def add(self, uuid, owner):
        self.nodes[uuid] = owner, None

    def write(self, uuid, owner, behind=0):
        self.nodes[uuid] = owner, int(self.now - behind)

    def listed(self):
        return any('provision_state' in path for path in self.paths)

    def clock(self):
        return self.now

    def get(self, seconds, path):
        self.paths.append(path)
        self.before_request()
        url = urllib.parse.urlsplit(path)
        query = dict(urllib.parse.parse_qsl(url.query))
        if uuid := url.path.removeprefix('/v1/nodes').strip('/'):
            return self._show(uuid, query)
        uuids = [] if 'project' in query else sorted(self.nodes)
        if marker := query.get('marker'):
            self._show(marker, query)
            uuids = [uuid for uuid in uuids if uuid > marker]
        if 'sort_key' in query:
            null = float('inf') if self.nulls_newest else 0
            uuids.sort(key=lambda uuid: self.nodes[uuid][1] or null)
        if query.get('sort_dir') == 'desc':
            uuids.reverse()
        limit = min(int(query['limit']), self.page)
        return {
            'nodes': [self._show(uuid, query) for uuid in uuids[:limit]],
            'next': len(uuids) >= limit,
        }

    def _show(self, uuid, query):
        if uuid not in self.nodes:
            raise errors.ServiceError('no such node', 404)
        self.nodes_sent += 1
        owner, stamp = self.nodes[uuid]
        node = {'uuid': uuid, 'owner': owner, 'lessee': None}
        if 'fields' not in query:
            node['updated_at'] = (
                stamp
                and (
                    datetime.datetime.fromtimestamp(stamp, datetime.UTC)
                ).isoformat()
            )
        return node


class CacheTest(unittest.TestCase):
    def start(self, count=200, stamped=True, **options):
        self.ironic = Ironic(count, **options)
        for uuid in self.ironic.nodes if stamped else ():
            self.ironic.write(uuid, 'acme', behind=3600)
        self.cache = ownership_cache.OwnershipCache(self.ironic, 60, SKEW)
        self.assert_exact()
        self.ironic.paths.clear()

    def change(self, count):
        for uuid in list(self.ironic.nodes)[:count]:
            self.ironic.write(uuid, 'bolt')

    def cost(self):
        """Return how many nodes Ironic sends for one look-up."""
        self.ironic.paths.clear()
        self.ironic.nodes_sent = 0
        self.assert_exact()
        return self.ironic.nodes_sent

    def assert_exact(self):
        expected = {u: owner for u, (owner, _) in self.ironic.nodes.items()}
        found = self.cache.look_up(expected)
        self.assertEqual(
            expected, {u: held and held.owner for u, held in found.items()}
        )


class TestChanges(CacheTest):
    def test_a_change_costs_one_request_however_long_the_lull(self):
        self.start()
        self.ironic.write('n0000', 'bolt')
        self.ironic.now += 86400
        self.assert_exact()
        self.assertEqual(1, len(self.ironic.paths))

    def test_equal_stamps_past_the_first_page(self):
        self.start(1000)
        self.change(100)
        self.assert_exact()
        self.assertFalse(self.ironic.listed())

    def test_later_requests_read_little_more_than_the_changes(self):
        for changed in 10, 30, 100, 300, 800:
            with self.subTest(changed):
                self.start(6000)
                self.change(changed)
                self.assert_exact()
                self.assertLess(self.cost(), 1.16 * changed + 8)
                self.assertEqual(2, len(self.queries_for_changes()))

    def queries_for_changes(self):
        return [p for p in self.ironic.paths if 'project=' not in p]

    def test_only_the_request_that_meets_a_burst_looks_for_its_end(self):
        for fleet in 100, 1200, 6000:
            with self.subTest(fleet):
                self.start(fleet)
                self.change(1100)
                self.assertLess(self.cost(), 1.25 * fleet + 8)
                for relist in False, True:
                    self.cost()
                    for path in self.queries_for_changes():
                        self.assertIn('provision_state', path)
                    self.cache.maintain(relist)

    def test_a_burst_longer_than_a_page_is_listed_until_it_is_old(self):
        self.start(page=20)
        for uuid in self.ironic.nodes:
            self.ironic.write(uuid, 'bolt')
        self.ironic.now += SKEW + 1
        self.assert_exact()
        self.assertTrue(self.ironic.listed())
        self.ironic.paths.clear()
        self.cache.maintain(relist=False)
        self.assert_exact()
        self.assertFalse(self.ironic.listed())

    def test_missing_stamps(self):
        for nulls_newest in False, True:
            self.start(stamped=False, nulls_newest=nulls_newest, page=100)
            self.ironic.write('n0000', 'bolt')
            self.assert_exact()
            self.assertEqual(nulls_newest, self.ironic.listed())

    def test_a_slow_clock_behind_fast_ones(self):
        self.start(1000)
        for uuid in list(self.ironic.nodes)[100:140]:
            self.ironic.write(uuid, 'acme', behind=-86400)
        for uuid in list(self.ironic.nodes)[140:200]:
            self.ironic.write(uuid, 'acme', behind=SKEW)
        self.assert_exact()
        self.ironic.write('n0000', 'bolt', behind=SKEW)
        self.assert_exact()

    def test_every_clock_is_set_back(self):
        self.start()
        self.ironic.now -= 7200
        self.ironic.write('n0000', 'bolt')
        self.assert_exact()

    def test_a_new_node_is_fetched(self):
        self.start()
        self.ironic.add('a', 'bolt')
        self.assert_exact()
        self.assertFalse(self.ironic.listed())

    def test_unknown_nodes_cause_one_listing(self):
        self.start()
        ghosts = [f'ghost{number}' for number in range(30)]
        self.assertEqual(dict.fromkeys(ghosts), self.cache.look_up(ghosts))
        self.cache.maintain(relist=True)
        self.ironic.paths.clear()
        self.assertEqual(dict.fromkeys(ghosts), self.cache.look_up(ghosts))
        self.assertFalse(self.ironic.listed())
        self.ironic.write('ghost0', 'bolt')
        self.assert_exact()

    def test_upkeep_finds_what_left_no_recent_stamp(self):
        self.start()
        self.ironic.write('n0000', 'bolt', behind=86400)
        del self.ironic.nodes['n0001']
        self.cache.maintain(relist=True)
        self.assert_exact()
        self.assertEqual({'n0001': None}, self.cache.look_up(['n0001']))

    def test_a_login_that_loses_its_role(self):
        def forbid():
            if 'project=' in self.ironic.paths[-1]:
                raise errors.ServiceError('forbidden', 403)

        self.start()
        self.ironic.write('n0000', 'ACME ')
        self.ironic.before_request = forbid
        self.assertRaises(errors.PartialView, self.cache.look_up, ['n0000'])

    def test_random_histories_with_writes_between_requests(self):
        for seed in range(60):
            with self.subTest(seed):
                self.run_history(random.Random(seed))

    def run_history(self, rng):
        self.start(
            rng.choice([200, 200, 800]),
            stamped=rng.random() < 0.7,
            page=rng.choice([20, 50, 1000]),
            nulls_newest=rng.random() < 0.2,
        )
        ironic, owners = self.ironic, {}

        def churn(most=3):
            for _ in range(rng.randrange(most)):
                uuid, chance = rng.choice(list(ironic.nodes)), rng.random()
                owner = str(chance)
                if chance < 0.03:
                    del ironic.nodes[uuid]
                elif chance < 0.06:
                    ironic.add(f'new{owner}', owner)
                else:
                    ironic.write(uuid, owner, rng.uniform(-SKEW, SKEW - 1))
                owners.setdefault(uuid, set()).add(owner)

        ironic.before_request = churn
        for _ in range(20):
            churn(rng.choice([2, 2, 50, 200]))
            ironic.now += rng.choice([0, 0.3, 30, 500])
            if rng.random() < 0.2:
                self.cache.maintain(relist=rng.random() < 0.3)
            # An answer may be what held when asked, or anything since.
            owners = {u: {owner} for u, (owner, _) in ironic.nodes.items()}
            for uuid, held in self.cache.look_up(list(owners)).items():
                # Nothing can land on a node that was deleted meanwhile.
                if uuid in ironic.nodes:
                    self.assertIn(held and held.owner, owners[uuid], uuid)


class TestThreads(CacheTest):
    def setUp(self):
        self.start()
        self.asked, self.answering = threading.Event(), threading.Event()
        self.ironic.before_request = self.stall

    def stall(self):
        if threading.current_thread() is not threading.main_thread():
            self.asked.set()
            self.answering.wait()

    def test_many_cold_requests_share_one_listing(self):
        cache = ownership_cache.OwnershipCache(self.ironic, 60, SKEW)
        with futures.ThreadPoolExecutor(8) as pool:
            answers = [
                pool.submit(cache.look_up, ['n0000'], 600) for _ in range(8)
            ]
            self.asked.wait()
            self.answering.set()
        self.assertEqual(
            {'acme'}, {a.result()['n0000'].owner for a in answers}
        )
        # One request checks that all nodes are visible; one lists them.
        self.assertEqual(2, len(self.ironic.paths))

    def test_a_request_that_may_be_stale_does_not_wait_for_a_refresh(self):
        with futures.ThreadPoolExecutor(1) as pool:
            pool.submit(self.cache.look_up, ['n0000'])
            self.asked.wait()
            try:
                self.assertTrue(self.cache.look_up(['n0000'], 600)['n0000'])
            finally:
                self.answering.set()

    def test_a_request_does_not_wait_for_upkeep(self):
        with futures.ThreadPoolExecutor(1) as pool:
            pool.submit(self.cache.maintain, relist=True)
            self.asked.wait()
            try:
                self.ironic.write('n0000', 'bolt')
                self.assert_exact()
            finally:
                self.answering.set()
        self.assert_exact()

    def test_a_failure_is_not_retried_by_each_request(self):
        def fail():
            raise errors.ServiceError('down', 503)

        self.ironic.before_request = fail
        for _ in range(3):
            with self.assertRaisesRegex(errors.ServiceError, 'down'):
                self.cache.look_up(['n0000'])
        self.assertEqual(1, len(self.ironic.paths))
