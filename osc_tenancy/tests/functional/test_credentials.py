"""Logins, endpoints and partial views."""

import contextlib
import json
import re
import shlex
import socket
import ssl
import urllib.parse

from keystoneauth1 import adapter, exceptions, session
from keystoneauth1.identity import v3
from openstack.config import cloud_region
import trustme
import yaml

from osc_tenancy.cloud import keystone, transport
from osc_tenancy.cloud.login import Login
from osc_tenancy.cloud.run import Run
from osc_tenancy.tests.functional import base
from osc_tenancy.tests.functional.base import PREFILTER
from tools import sandbox
from tools.sandbox import config
from tools.sandbox.proxy import json_error


def ask_ironic_for_the_future():
    transport.IRONIC = transport.IRONIC._replace(microversion='1.999')


def keystone_for(logged_in):
    region = cloud_region.from_session(logged_in)
    return keystone.Keystone(Login(region, Run(1)).channel(transport.KEYSTONE))


def rescopes(request):
    return (
        request.path.endswith('/auth/tokens') and b'"system"' in request.body
    )


class LoginTest(base.FleetTest):
    def assert_refused(self, words, before=None):
        untouched = self.state()
        for command in 'audit', 'heal':
            ran = self.start(
                'tenancy', command, *PREFILTER, before=before
            ).wait()
            self.assertEqual((1, ''), (ran.exit_code, ran.stdout), ran)
            [message] = ran.stderr.splitlines()
            self.assertIn(words, message)
        self.assertEqual(untouched, self.state())
        return message

    def follow(self, message):
        """Run the command that a message ends with, as the cloud's admin."""
        theirs, self.cloud_env = self.cloud_env, self.box.env
        ran = self.start(
            *shlex.split(message.rpartition('openstack ')[2])
        ).wait()
        self.assertEqual(0, ran.exit_code, ran)
        self.cloud_env = theirs

    def application_credential(self, password):
        logged_in = session.Session(v3.Password(**password))
        made = logged_in.post(
            f'{self.box.urls["identity"]}/users/{logged_in.get_user_id()}'
            '/application_credentials',
            json={
                'application_credential': {'name': 'cron', 'secret': 'secret'}
            },
        ).json()['application_credential']
        return {
            'auth_url': password['auth_url'],
            'application_credential_id': made['id'],
            'application_credential_secret': 'secret',
        }

    def add_a_second_credential(self):
        self.box.create_user('sam', 'secret', system_role='member')
        self.edit_cloud(
            'ironic',
            auth_type='password',
            auth=self.credentials('sam', system_scope='all'),
        )

    def log_in_as_project_admin(self):
        self.box.create_user(
            'pat', 'secret', {self.box.admin_project: 'admin'}
        )
        self.edit_cloud(auth=self.credentials('pat'))
        if self.box.release == 'zed':
            self.skipTest(
                "Zed's default policy shows a project admin every node"
            )


class TestIronicsPolicy(LoginTest):
    """Ironic lets a project's admin list every node, and maybe no more."""

    def setUp(self):
        super().setUp()
        if self.box.release == 'zed':
            self.skipTest("Zed's default policy allows a project admin all")
        # Ironic reads its policy file again whenever that changes.
        self.addCleanup(self.allow_admins)
        self.allow_admins('list_all')

    def allow_admins(self, *rules):
        allowed = 'role:admin or (role:reader and system_scope:all)'
        draft = self.box.home / 'draft.yaml'
        draft.write_text(
            yaml.safe_dump({f'baremetal:node:{r}': allowed for r in rules})
        )
        draft.replace(self.box.home / 'ironic.yaml')

    def test_each_refusal_leads_to_the_system_scope_once(self):
        def rescopings(*words, expect):
            with self.proxied() as proxy:
                self.tenancy(*words, *PREFILTER, expect=expect)
            return sum(map(rescopes, proxy.requests))

        self.assertEqual(0, rescopings('audit', expect=3))
        self.assertEqual(1, rescopings('node', 'show', 'a1', expect=0))
        self.assertEqual(1, rescopings('node', 'show', self.a1, expect=0))
        self.assertEqual(1, rescopings('heal', expect=0))
        self.assertEqual(
            {base.owner_trait(self.acme)}, self.box.node_traits(self.a1)
        )
        # This time Ironic refuses the removal of a trait with 403, not 404.
        self.allow_admins('list_all', 'get')
        self.box.update_node(self.a1, owner=None)
        self.assertEqual(1, rescopings('heal', expect=0))
        self.assertEqual(set(), self.box.node_traits(self.a1))
        # Allowing 'get' allows the rules that were split from it too.
        self.allow_admins('list_all')
        self.box.update_node(self.b1, lessee=self.cray)
        self.assertEqual(1, rescopings('audit', expect=3))

    def test_without_the_system_scope_each_refusal_names_its_rules(self):
        self.log_in_as_project_admin()
        self.edit_cloud(
            auth_type='v3applicationcredential',
            auth=self.application_credential(self.credentials('pat')),
        )
        self.box.update_node(self.b1, lessee=self.cray)
        rules = ['list_all']
        for words, then in (
            (['audit'], 3),
            (['node', 'show', 'a1'], 0),
            (['heal', '-f', 'json'], 0),
        ):
            ran = self.tenancy(*words, *PREFILTER, expect=1)
            message = ran.stdout + ran.stderr
            self.assertNotIn('role add', message)
            rules += re.findall(r'baremetal:node:([\w:]+)', message)
            self.allow_admins(*rules)
            self.tenancy(*words, *PREFILTER, expect=then)


class TestRefusals(LoginTest):
    def test_a_partial_view_and_the_command_that_mends_it(self):
        self.log_in_as_project_admin()
        self.follow(self.assert_refused('sees only part of Ironic'))
        # A system reader sees every node, so heal can fix the aggregates. It
        # cannot write traits to Ironic.
        [reason, *_] = self.heal(*PREFILTER, expect=1).column(
            'Reason', Result='failed'
        )
        self.assert_each_reaches_its_own()
        self.heal(*PREFILTER, *base.NO_TRAITS)
        self.follow(reason)
        self.heal(*PREFILTER)

    def test_a_login_that_is_no_admin_and_the_command_that_mends_it(self):
        self.box.create_user('max', 'secret', {self.cray: 'member'}, 'reader')
        self.edit_cloud(auth=self.credentials('max', project_id=self.cray))
        self.follow(self.assert_refused('Nova answered 403'))
        self.audit(*PREFILTER)

    def test_an_application_credential_and_a_second_one_for_ironic(self):
        self.log_in_as_project_admin()
        self.edit_cloud(
            auth_type='v3applicationcredential',
            auth=self.application_credential(self.credentials('pat')),
        )
        message = self.assert_refused('an application credential')
        self.assertIn('--baremetal-cloud', message)
        self.assertNotIn('role add', message)
        self.add_a_second_credential()
        self.heal(*PREFILTER, '--baremetal-cloud', 'ironic')
        self.assert_each_reaches_its_own()

    def test_keystone_is_asked_only_once_for_a_scope_that_it_refuses(self):
        self.log_in_as_project_admin()
        forbidden = json_error(403, 'Nicht erlaubt.')
        for reply, cause in (
            (sandbox.Fault.UNAUTHORIZED, 'no role reader on the system'),
            (forbidden, 'allow_rescope_scoped_token'),
        ):
            self.cloud_env = self.box.env
            with self.proxied(
                lambda r, reply=reply: reply if rescopes(r) else None
            ) as proxy:
                message = self.audit(*PREFILTER, expect=1).stderr
                self.assertRegex(message, f'Keystone .*{cause}.*--baremetal')
                self.assertEqual(reply is not forbidden, 'role add' in message)
                self.assertEqual(
                    2, sum(r.method == 'POST' for r in proxy.requests)
                )
                if reply is forbidden:
                    self.add_a_second_credential()
                    self.audit(*PREFILTER, '--baremetal-cloud', 'ironic')

    def test_domains_are_listed_whole_or_not_at_all(self):
        box = self.box
        names = {'default': 'Default'} | {f'id{n}': f'd{n}' for n in range(4)}
        self.insert_projects(
            {k: v for k, v in names.items() if k != 'default'}
        )
        box.db.execute(
            'keystone',
            'UPDATE project SET is_domain = 1, parent_id = NULL, domain_id = ?'
            " WHERE id IN ('id0', 'id1', 'id2', 'id3')",
            '<<keystone.domain.root>>',
        )
        self.addCleanup(
            box.db.execute,
            'keystone',
            "DELETE FROM project WHERE id IN ('id0', 'id1', 'id2', 'id3')",
        )
        box.create_user('max', 'secret', {self.cray: 'member'})
        admin, member = (
            keystone_for(session.Session(v3.Password(**login)))
            for login in (
                config.credentials(box.urls['identity'], config.PROJECT_SCOPE),
                self.credentials('max', project_id=self.cray),
            )
        )
        self.assertEqual(names, admin.domain_names())
        self.assertEqual({}, member.domain_names())
        self.assertEqual({'default'}, {p.domain for p in admin.projects()})
        self.assertEqual('default', admin.project(self.acme).domain)

    def test_a_system_login_alone(self):
        self.cloud_env = self.cloud_env | {'OS_CLOUD': 'sandbox-system'}
        self.assert_refused('project')

    def test_an_ironic_that_is_not_this_novas(self):
        self.heal(*PREFILTER)
        for node in self.a1, self.a2, self.b1, self.spare:
            self.box.delete_node(node)
        self.assert_refused('knows none of the 4 nodes')

    def test_a_wrong_password(self):
        self.edit_cloud(auth=self.credentials('admin'))
        self.assert_refused('Could not log in')

    def test_an_auth_url_that_wants_a_login_itself(self):
        with self.proxied(
            lambda request: sandbox.Fault.UNAUTHORIZED, api_timeout=1
        ):
            self.assert_refused('no token came in 3 s')

    def test_a_missing_endpoint(self):
        self.edit_cloud(placement_interface='admin')
        self.assert_refused('The catalog has no way to Placement')

    def test_an_unknown_region(self):
        self.edit_cloud(region_name='Atlantis')
        self.assert_refused('Atlantis')

    def test_an_api_that_is_too_old(self):
        self.assert_refused(
            'Ironic is too old', before=ask_ironic_for_the_future
        )

    def test_a_service_that_is_down(self):
        # Bound but not listening, so the port is ours and refuses.
        closed = self.enterContext(socket.socket())
        closed.bind(('127.0.0.1', 0))
        url = f'http://127.0.0.1:{closed.getsockname()[1]}'
        for kind, name in (
            ('baremetal', 'Ironic'),
            ('compute', 'Nova'),
            ('placement', 'Placement'),
        ):
            self.cloud_env = self.box.env
            self.edit_cloud(**{f'{kind}_endpoint_override': url})
            self.assert_refused(f'{name} at {url} did not answer')

    def test_a_login_from_the_environment_on_the_internal_interface(self):
        self.box.create_user(
            'eve', 'secret', {self.box.admin_project: 'admin'}, 'admin'
        )
        self.cloud_env = {
            f'OS_{k.upper()}': v for k, v in self.credentials('eve').items()
        }
        self.cloud_env |= {
            'OS_INTERFACE': 'internal',
            'OS_REGION_NAME': 'RegionOne',
        }
        ran = self.start(
            '--debug', 'tenancy', 'heal', *PREFILTER, '--journal', 'j'
        ).wait()
        self.assertEqual(0, ran.exit_code)
        self.assertNotRegex(
            ran.stderr + (self.home / 'j').read_text(), r'\bsecret\b|gAAAA'
        )
        self.assert_each_reaches_its_own()


class TestVersionDiscovery(base.FleetTest):
    """Every form of URL gives the same snapshot, in few extra requests."""

    def setUp(self):
        super().setUp()
        self.expected = self.snapshot()
        self.proxy = self.enterContext(sandbox.Proxy(self.box))
        self.roots = {
            service: urllib.parse.urljoin(url, '/').rstrip('/')
            for service, url in self.proxy.urls.items()
        }

    def snapshot(self):
        path = self.home / 'snapshot.json'
        self.tenancy('snapshot', 'save', path, expect=0)
        text = path.read_text()
        path.unlink()
        return re.sub(r'"taken_at": ?"[^"]*"', '', text)

    def override(self, service, url, **options):
        self.cloud_env = self.box.env
        self.edit_cloud(**{f'{service}_endpoint_override': url}, **options)

    def put_in_catalog(self, service, url):
        listed = self.box.keystone.get('/services', params={'type': service})
        [found] = listed.json()['services']
        endpoints = self.box.keystone.get(
            '/endpoints',
            params={'service_id': found['id'], 'interface': 'public'},
        )
        [endpoint] = endpoints.json()['endpoints']
        self.box.keystone.patch(
            f'/endpoints/{endpoint["id"]}', json={'endpoint': {'url': url}}
        )

    def discovery_requests(self):
        return [
            request.path
            for request in self.proxy.requests
            if re.fullmatch(r'/(v[\d.]+/?)?', request.path)
        ]

    def check_each_form(self, use_url):
        # A snapshot records Nova's newest microversion, which takes the
        # request for /v2.1/.
        for service, suffix, discovery in (
            ('compute', '/v2.1', ['/v2.1/']),
            ('compute', '/v2.1/%(project_id)s', ['/v2.1/']),
            ('compute', f'/v2.1/{self.box.admin_project}', ['/v2.1/']),
            ('compute', '', ['/', '/v2.1/']),
            ('compute', f'/{self.box.admin_project}', ['/', '/v2.1/']),
            ('compute', '/v2/%(project_id)s', ['/', '/v2.1/']),
            ('identity', '/v3/', []),
            ('identity', '', ['/']),
            ('identity', '/v2.0', ['/']),
            ('baremetal', '/v1', []),
        ):
            with (
                self.subTest(service=service, suffix=suffix),
                contextlib.ExitStack() as undo,
            ):
                use_url(service, self.roots[service] + suffix, undo)
                self.proxy.requests.clear()
                self.assertEqual(self.expected, self.snapshot())
                self.assertEqual(discovery, self.discovery_requests())
                self.assertEqual(
                    {service}, {r.service for r in self.proxy.requests}
                )

    def test_endpoint_overrides(self):
        self.check_each_form(
            lambda service, url, undo: self.override(service, url)
        )

    def test_catalog_urls(self):
        def use_url(service, url, undo):
            undo.callback(self.put_in_catalog, service, self.box.urls[service])
            self.put_in_catalog(service, url)

        self.check_each_form(use_url)

    def test_the_login_discovers_keystone_for_the_whole_run(self):
        root = self.roots['identity']
        login = config.credentials(root, config.PROJECT_SCOPE)
        self.override('identity', root, auth=login)
        self.assertEqual(self.expected, self.snapshot())
        self.assertEqual(['/'], self.discovery_requests())

    def test_a_passing_failure_is_retried(self):
        faults = iter([sandbox.Fault.UNAVAILABLE])
        self.proxy.hook = lambda request: next(faults, None)
        self.override('compute', self.roots['compute'])
        self.assertEqual(self.expected, self.snapshot())
        self.assertEqual(['/', '/', '/v2.1/'], self.discovery_requests())

    def test_a_lasting_failure_gives_its_cause(self):
        self.override('compute', self.roots['compute'], api_timeout=1)
        for fault, cause in (
            (sandbox.Fault.UNAVAILABLE, 'Nova answered 503'),
            (sandbox.Fault.HTML_OK, 'a page that is not JSON'),
            (sandbox.Fault.HANG, 'timed out'),
        ):
            with self.subTest(fault):
                self.proxy.hook = lambda request, fault=fault: fault
                ran = self.audit(*PREFILTER, expect=1)
                [message] = ran.stderr.splitlines()
                self.assertIn(cause, message)

    def test_the_url_of_another_service(self):
        url = self.roots['identity']
        self.override('compute', url)
        self.assertIn(
            f'Nova at {url} does not offer API version 2.1',
            self.audit(*PREFILTER, expect=1).stderr,
        )


class TestTls(base.FleetTest):
    def test_every_client_uses_the_clouds_authority_and_certificate(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.home / 'ca.pem')
        authority.issue_cert(
            'client'
        ).private_key_and_cert_chain_pem.write_to_path(
            self.home / 'client.pem'
        )
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert('127.0.0.1').configure_cert(context)
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
        proxy = self.enterContext(sandbox.Proxy(self.box, tls=context))
        # Log in without the proxy. Keystone does not know about the proxy's
        # TLS, so its version document would give a plain HTTP URL.
        self.edit_cloud(
            cert='client.pem',
            **{f'{k}_endpoint_override': url for k, url in proxy.urls.items()},
        )
        self.assertIn('CERTIFICATE_VERIFY_FAILED', self.audit(expect=1).stderr)
        self.edit_cloud(cacert='ca.pem')
        self.heal(*PREFILTER)
        self.assertEqual(
            proxy.urls.keys(), {r.service for r in proxy.requests}
        )


class TestAuditorRole(LoginTest):
    def start_sandbox(self):
        box = self.enterContext(
            sandbox.Sandbox(policy_dir=base.CHECKOUT / 'etc/policy')
        )
        if box.release == 'zed':
            self.skipTest(
                "the policy files restate the current release's defaults"
            )
        return box

    def test_one_token_can_audit_and_cannot_write(self):
        box = self.box
        box.deploy(self.a2, self.cray)
        box.deploy(self.b1, self.cray, record_project=False)
        box.placement.post(
            '/resource_providers',
            json={'name': '99999999-9999-4999-8999-999999999999'},
        )
        box.update_node(self.a1, owner='gone')
        modes = *PREFILTER, '--scheduler', 'host-filter'
        admins = self.audit(*modes).rows
        untouched = self.state()

        box.create_user('aud', 'secret', {self.cray: 'tenancy_auditor'})
        password = self.credentials('aud', project_id=self.cray)
        as_auditor = session.Session(v3.Password(**password))
        application = self.application_credential(password)
        self.assertEqual(
            {'default': 'Default'}, keystone_for(as_auditor).domain_names()
        )
        for auth_type, auth in (
            ('password', password),
            ('v3applicationcredential', application),
        ):
            self.edit_cloud(auth_type=auth_type, auth=auth)
            self.assertEqual(admins, self.audit(*modes).rows)
            self.tenancy('node', 'show', 'a2', expect=0)
            refusal = self.heal(*PREFILTER, expect=1).stderr
            self.assertIn('403 to POST /os-aggregates', refusal)
        # This role may not list Nova's services, but still sees one down.
        box.db.execute(
            'nova', "UPDATE services SET forced_down = 1 WHERE host = 'vm-1'"
        )
        argv = 'project', 'show', 'cray', '--flavor', 'vm', '-f', 'json'
        fits = self.tenancy(*argv, *PREFILTER, expect=0).rows['flavor_fits']
        self.assertEqual(
            [{'id': box.vm_provider, 'name': 'vm-1'}], fits['unavailable']
        )
        placement = adapter.Adapter(
            as_auditor,
            service_type='placement',
            default_microversion='1.39',
            raise_exc=True,
        )
        for attribute in 'aggregates', 'traits':
            path = f'/resource_providers/{self.a1}/{attribute}'
            with self.assertRaises(exceptions.Forbidden):
                placement.put(path, json=json.loads(placement.get(path).text))
        self.assertEqual(untouched, self.state())
