"""Sending requests, waiting for a busy service, and reading error bodies."""

import json
import threading
import unittest
from unittest import mock

import requests

from osc_tenancy import errors
from osc_tenancy.cloud import ironic, nova, placement, transport
from osc_tenancy.tests.unit import test_request_sizes

JSON = 'application/json'
NOON = 'Fri, 01 Jan 2021 12:00:00 GMT'


def reply(status, body=b'', **headers):
    class Reply(requests.Response):
        content = body

    response = Reply()
    response.status_code, response.reason = status, 'Reason'
    response.headers.update(
        {name.replace('_', '-'): value for name, value in headers.items()}
    )
    return response


class Clock(threading.Event):
    """Records each wait in place of making it."""

    def __init__(self, interrupted=False):
        super().__init__()
        self.waits, self.interrupted = [], interrupted

    def wait(self, timeout=None):
        self.waits.append(timeout)
        return self.interrupted


class TestChannel(test_request_sizes.RecordingTest):
    def test_a_call_has_its_services_microversion_or_its_own(self):
        for service, given, expected in (
            (transport.KEYSTONE, None, None),
            (transport.NOVA, None, 'compute 2.53'),
            (transport.NOVA, '2.61', 'compute 2.61'),
            (transport.PLACEMENT, None, 'placement 1.39'),
            (transport.IRONIC, None, 'baremetal 1.65'),
        ):
            self.channel(service).call('GET', '/', microversion=given)
            headers = self.sent[-1].headers
            self.assertEqual(expected, headers.get('OpenStack-API-Version'))

    def test_a_call_sends_json_and_decodes_it(self):
        answer = self.channel(transport.NOVA).call(
            'POST', '/things', {'a': 1}, query={'b': 'c d'}
        )
        [request] = self.sent
        self.assertEqual([], answer['hypervisors'])
        self.assertEqual('/service/things?b=c+d', request.path_url)
        self.assertEqual({'a': 1}, json.loads(request.body))
        self.assertEqual(
            self.job.request_id, request.headers['X-OpenStack-Request-ID']
        )

    def test_a_reply_of_another_shape_is_an_error(self):
        with self.assertRaisesRegex(errors.ServiceError, 'makes no sense'):
            self.channel(transport.NOVA).call('GET', '/', shape=list)

    def test_no_client_writes_without_the_lock(self):
        self.job.require_lock = mock.Mock(side_effect=errors.LockLost)
        compute = self.channel(transport.NOVA)
        providers = placement.Placement(self.channel(transport.PLACEMENT))
        nodes = ironic.Ironic(mock.Mock(channel=self.channel))
        for write in (
            lambda: compute.call('DELETE', '/things/1'),
            lambda: nova.Nova(compute).delete(1),
            lambda: providers.create_trait('CUSTOM_A'),
            lambda: nodes.add_trait('n1', 'CUSTOM_A'),
        ):
            self.assertRaises(errors.LockLost, write)
        self.assertEqual([], self.sent)


class TestRetryAfter(unittest.TestCase):
    def waits(self, response, interrupted=False):
        clock, self.tries = Clock(interrupted), 0

        def fail():
            self.tries += 1
            raise transport.ErrorReply('busy', response)

        with self.assertRaises(errors.ServiceError):
            transport.retrying(lambda error: True, 1, clock)(fail)
        return clock.waits

    def test_each_form_of_the_header(self):
        for status, value, seconds in (
            (429, '5', 5),
            (503, ' 1.5 ', 1.5),
            (429, 'Fri, 01 Jan 2021 12:00:07 GMT', 7),
            (429, 'Fri Jan  1 12:00:07 2021', 7),
            (429, 'Fri, 01 Jan 2021 11:00:00 GMT', 0),
            (429, '', None),
            (429, '-1', None),
            (429, 'nan', None),
            (429, 'soon', None),
            (500, '5', None),
        ):
            with self.subTest(status=status, value=value):
                response = reply(status, Retry_After=value, Date=NOON)
                error = transport.ErrorReply('busy', response)
                self.assertEqual(seconds, transport.retry_after(error))

    def test_it_waits_as_told_however_short_the_timeout(self):
        waits = self.waits(reply(429, Retry_After='5'))
        self.assertEqual(9, len(waits))
        self.assertGreaterEqual(min(waits), 5)

    def test_each_wait_and_their_sum_are_capped(self):
        waits = self.waits(reply(429, Retry_After='9' * 400))
        self.assertEqual([6, 6, 6], [wait // 10 for wait in waits])

    def test_without_the_header_there_are_four_tries(self):
        self.assertEqual(3, len(self.waits(reply(429))))

    def test_nothing_is_sent_after_an_interrupted_wait(self):
        self.waits(reply(429, Retry_After='5'), interrupted=True)
        self.assertEqual(1, self.tries)


class TestErrorBodies(unittest.TestCase):
    def test_the_message_is_found_or_the_body_is_quoted(self):
        ironic = {'error_message': json.dumps({'faultstring': 'Locked.'})}
        for kind, body, words in (
            (JSON, json.dumps(ironic).encode(), 'Locked.'),
            (JSON, b'{"errors": [{"detail": "No."}]}', 'No.'),
            (
                JSON,
                b'{"itemNotFound": {"code": 404, "message": "No."}}',
                'No.',
            ),
            ('text/html', b'<h1>Bad &amp; gone</h1>', 'Bad & gone'),
            ('text/plain', b'no healthy\nupstream', 'no healthy upstream'),
            (JSON, b'{"error": {"mess', '{"error": {"mess'),
            (JSON, b'{"message": "{not JSON"}', '{not JSON'),
            (JSON, b'{"errors": []}', 'Reason'),
            (JSON, b'{"a":' * 100_000, '{"a":' * 40),
            (JSON, b'{}', 'Reason'),
            (JSON, b'', 'Reason'),
        ):
            with self.subTest(body[:30]):
                response = reply(500, body, Content_Type=kind)
                self.assertEqual(words, transport.detail(response))
