"""The filter's cache under threads; the functional tests add Ironic."""

from concurrent import futures
import threading
import unittest

from osc_tenancy import errors
from osc_tenancy.scheduler import ownership_cache


class TestCache(unittest.TestCase):
    def setUp(self):
        self.paths = []
        self.asked, self.answering = threading.Event(), threading.Event()
        self.answering.set()
        self.failure = None
        self.cache = ownership_cache.OwnershipCache(
            self.get, max_age=600, timeout=60
        )

    def get(self, seconds, path):
        self.paths.append(path)
        self.asked.set()
        self.answering.wait()
        if self.failure:
            raise self.failure
        return {'owner': 'acme', 'lessee': None}

    def test_many_cold_requests_share_one_refresh(self):
        self.answering.clear()
        with futures.ThreadPoolExecutor(8) as pool:
            answers = [
                pool.submit(self.cache.look_up, ['n1']) for _ in range(8)
            ]
            self.asked.wait()
            self.answering.set()
        self.assertEqual({'acme'}, {a.result()['n1'].owner for a in answers})
        # One request checks that all nodes are visible; one reads the node.
        self.assertEqual(2, len(self.paths))

    def test_a_warm_request_does_not_wait_for_a_refresh(self):
        self.cache.look_up(['warm'])
        self.asked.clear()
        self.answering.clear()
        with futures.ThreadPoolExecutor(1) as pool:
            pool.submit(self.cache.look_up, ['cold'])
            self.asked.wait()
            try:
                self.assertEqual(
                    'acme', self.cache.look_up(['warm'])['warm'].owner
                )
            finally:
                self.answering.set()

    def test_a_failure_is_not_retried_by_each_request(self):
        self.failure = errors.ServiceError('down', 503)
        for _ in range(3):
            with self.assertRaisesRegex(errors.ServiceError, 'down'):
                self.cache.look_up(['n1'])
        self.assertEqual(1, len(self.paths))
