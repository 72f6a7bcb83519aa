"""Sets of projects as bits behave as Python's own sets do."""

import collections
import itertools

from osc_tenancy.core.state.project_sets import NOBODY, Numbering, union
from osc_tenancy.tests.vocabulary import TestCase

NUMBERING = Numbering('cadb')
SUBSETS = [
    list(each)
    for size in range(5)
    for each in itertools.combinations('abcd', size)
]


class TestProjectSets(TestCase):
    def test_each_set_reads_back_sorted(self):
        for subset in SUBSETS:
            ids = NUMBERING.ids(NUMBERING.set_of(reversed(subset)))
            self.assertEqual(subset, list(ids))
            self.assertEqual(len(subset), len(ids))
            self.assertEqual(subset, [each for each in 'abcdx' if each in ids])

    def test_an_id_of_no_project_is_left_out(self):
        self.assertEqual(NOBODY, NUMBERING.set_of(['x']))

    def test_union(self):
        self.assertEqual(NOBODY, union([]))
        parts = map(NUMBERING.set_of, ['ab', 'bc', 'dd'])
        self.assertEqual(NUMBERING.everyone, union(parts))

    def test_packed_sets_read_back_whatever_their_size(self):
        ids = [f'{number:03}' for number in range(64)]
        numbering = Numbering(ids)
        for size in range(len(ids) + 1):
            packed = numbering.pack([*ids[:size], 'x'])
            self.assertEqual(
                ids[:size], list(numbering.each(numbering.unpack(packed)))
            )
            odd = ids[1::2]
            both = numbering.unpack_union(
                [packed, *(numbering.pack([each]) for each in odd)]
            )
            self.assertEqual({*ids[:size], *odd}, set(numbering.each(both)))

    def test_counting(self):
        for end in range(len(SUBSETS) + 1):
            self.assertEqual(
                collections.Counter(itertools.chain(*SUBSETS[:end])),
                NUMBERING.count(map(NUMBERING.set_of, SUBSETS[:end])),
            )
