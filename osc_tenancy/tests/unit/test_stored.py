"""The settings that the cloud stores, and how a run's own lie over them."""

import datetime

from osc_tenancy import flags
from osc_tenancy.core.state import layers, record, stored
from osc_tenancy.core.state.belief import Checking
from osc_tenancy.tests.vocabulary import EMPTY, HEALED, NOW, TestCase, table


def values(cloud):
    return stored.values(cloud.snapshot.aggregates)


def setting(cloud, new):
    old = stored.find(cloud.snapshot.aggregates)
    for key, value in stored.edits_to_set(old, new).items():
        cloud = cloud.storing().key('@settings', key, value)
    return cloud


READ = {
    'no aggregate': (HEALED, {}),
    'a probe is no setting': (EMPTY.probed('prefilter'), {}),
    'a renamed aggregate': (
        EMPTY.storing(traits='off').rename('@settings', 'x'),
        {'traits': ('off',)},
    ),
    'a key for each value': (
        EMPTY.storing(confine__1='b', confine__2='a'),
        {'confine': ('a', 'b')},
    ),
    'typed by hand': (
        EMPTY.storing(Scheduler='Prefilter, host-filter'),
        {'scheduler': ('host-filter', 'prefilter')},
    ),
    'a project keeps its case': (
        EMPTY.storing(confine='A'),
        {'confine': ('A',)},
    ),
    'an owner keeps its commas': (
        EMPTY.storing(shared_owner='Acme, Inc'),
        {'shared-owner': ('Acme, Inc',)},
    ),
}

DAMAGED = {
    'an unknown setting': (
        EMPTY.storing(colour='red'),
        'not a setting ... aggregate unset --property osc_tenancy:colour 1',
    ),
    'an unknown choice': (EMPTY.storing(traits='yes'), "'yes' ... on or off"),
    'an empty value': (EMPTY.storing(confine='a,'), 'empty'),
    'two values for one': (
        EMPTY.storing(traits='on', traits__2='off'),
        'only one',
    ),
    'a newer release': (EMPTY.storing(version='4'), "'4' ... upgrade"),
    'an interval with a unit': (
        EMPTY.storing(check_interval='1h'),
        'check-interval ... whole number',
    ),
    'a copy': (
        EMPTY.storing().aggregate('copy', osc_tenancy='settings'),
        'tenancy-settings and copy',
    ),
}


class TestReading(TestCase):
    @table(READ)
    def check(self, cloud, expected):
        self.assertEqual(expected, values(cloud))

    @table(DAMAGED)
    def refused(self, cloud, facts):
        self.assert_fails(facts, values, cloud)


class TestWriting(TestCase):
    def test_every_setting_reads_back(self):
        given = (
            HEALED.given(
                lessee='exclusive',
                shared_owners='x y',
                exempt_projects='a',
                confine='b c',
                unowned_open=False,
                shared_pool=True,
            )
            .under('prefilter owner-filter')
            .settings
        )
        checks = {'probe': ('false',), 'check-interval': ('0',)}
        kept = values(setting(EMPTY, layers.values_of(given) | checks))
        self.assertEqual(
            (False, datetime.timedelta(0)), flags.applied(Checking(), kept)
        )
        ignoring = [flag.name for flag in flags.IGNORING]
        self.assertCountEqual(flags.STORED, [*kept, *ignoring])
        base = EMPTY.under(None).given(traits=True).settings
        self.assertEqual(given, layers.applied(base, kept))

    def test_only_the_named_settings_are_replaced(self):
        cloud = EMPTY.storing(Confine='a,b', traits='off', lessee='both')
        self.assertEqual(
            {'confine': ('c',), 'lessee': ('both',)},
            values(setting(cloud, {'confine': ('c',), 'traits': ()})),
        )

    def test_a_value_must_fit_in_nova(self):
        longest = {'shared-owner': ('x' * 255, 'y' * 255)}
        self.assertEqual(longest, values(setting(EMPTY, longest)))
        self.assert_fails(
            '255 ... --shared-owner',
            setting,
            EMPTY,
            {'shared-owner': ('x' * 256,)},
        )


class TestTheProbesRecord(TestCase):
    SEEN = record.Observation(NOW, ('owner-filter',), 'abc', 50)

    def test_version_1_still_reads(self):
        cloud = EMPTY.storing(
            probe='{"at":"2026-06-15T00:00:00Z","modes":["owner-filter"],'
            '"filter_rules":"abc","max_results":50}'
        )
        self.assertEqual(
            self.SEEN, record.read(cloud.snapshot.aggregates).probe
        )

    def test_a_damaged_one_says_how_to_replace_it(self):
        for text in 'on', '{"at":"2026-06-15T00:00:00","modes":[]}':
            found = EMPTY.storing(probe=text).snapshot.aggregates
            self.assert_fails('damaged ... tenancy probe', record.read, found)

    def test_a_damaged_time_is_refused_unless_it_is_to_be_replaced(self):
        found = EMPTY.probed('').storing(checked_at='noon').snapshot.aggregates
        self.assert_fails('checked-at ... tenancy probe', record.read, found)
        self.assertEqual(
            record.Record(record.Observation(NOW, ())),
            record.read(found, salvaging=True),
        )

    def test_the_longest_reads_back_and_fits_in_nova(self):
        both = 'prefilter-required', 'owner-filter'
        seen = record.Observation(NOW, both, 'f' * 12, 2**63, both)
        whole, old = record.Record(seen, *[NOW] * 5), stored.UNMADE
        new = stored.edited(old, stored.with_header(record.edits(old, whole)))
        self.assertEqual(
            (whole, {}), (record.read([new]), stored.values([new]))
        )
        self.assertEqual(
            '2026-06-15T00:00:00Z', new.metadata['osc_tenancy:checked-at']
        )
        self.assertLess(max(map(len, new.metadata.values())), 255)

    def test_the_setting_of_the_same_name_leaves_it_alone(self):
        cloud = EMPTY.probed('prefilter')
        after = setting(cloud, {'probe': ('false',)})
        self.assertEqual({'probe': ('false',)}, values(after))
        self.assertEqual(
            *(record.read(c.snapshot.aggregates) for c in (cloud, after))
        )

    def test_dropping_it_spares_the_settings(self):
        for cloud in EMPTY, EMPTY.probed('').storing(traits='off'):
            found = record.left_out_of(cloud.snapshot).aggregates
            self.assertEqual(record.Record(), record.read(found))
            self.assertEqual(values(cloud), stored.values(found))


class TestCounter(TestCase):
    def test_each_writer_changes_the_revision(self):
        for count in None, '9', 'edited by hand':
            old = EMPTY.storing(writers=count)['@settings']
            new = stored.edited(old, stored.edits_to_begin(old))
            self.assertNotEqual(stored.revision(old), stored.revision(new))
            self.assertEqual(count is not None, stored.has_a_counter([old]))
            self.assertTrue(stored.has_a_counter([new]))

    def test_a_counter_that_starts_again_is_another_revision(self):
        first = EMPTY.storing(writers='1')
        second = first.without('@settings').storing(writers='1')
        self.assertNotEqual(
            *(stored.revision(each['@settings']) for each in (first, second))
        )


KEPT = {
    'a name becomes an ID': ('confine', 'acme', 'a'),
    'a deleted project stays as it is': ('exempt-project', 'gone', 'gone'),
    'an owner may be the name or the ID': ('shared-owner', 'acme', 'a acme'),
    'a choice is no name': ('lessee', 'both', 'both'),
}

CONTRADICTIONS = {
    'another value': (
        HEALED.storing(lessee='ignore'),
        'lessee is both for this run, but ignore in the cloud ... '
        'settings set --lessee both',
    ),
    'a longer list': (
        HEALED.storing(confine='a').given(confine='a b'),
        'confine is a, b ... but a in',
    ),
    'each is named': (
        HEALED.storing(traits='on', scheduler='owner-filter'),
        'traits is off ... scheduler is prefilter',
    ),
}


class TestLayers(TestCase):
    @table(KEPT)
    def kept(self, name, text, expected):
        cloud = EMPTY.project('d', name='both').storing(**{name: text})
        self.assertEqual(
            {name: tuple(expected.split())}, layers.kept_in(cloud.snapshot)
        )

    @table(CONTRADICTIONS)
    def refused(self, cloud, facts):
        self.assert_fails(
            facts,
            layers.refuse_contradictions,
            cloud.settings,
            {},
            cloud.snapshot,
            True,
        )

    def test_the_same_in_other_words_is_no_contradiction(self):
        cloud = (
            HEALED.under('prefilter-required')
            .given(confine='a', lessee='ignore')
            .storing(confine='acme', scheduler='prefilter,prefilter-required')
        )
        self.assertIsNone(
            layers.refuse_contradictions(
                cloud.settings, {}, cloud.snapshot, True
            )
        )

    def test_what_is_not_stored_is_kept(self):
        base = HEALED.under('prefilter', isolation=True).given(
            append_only=True
        )
        self.assertEqual(
            base.given(lessee='ignore').settings,
            layers.applied(base.settings, {'lessee': ('ignore',)}),
        )
