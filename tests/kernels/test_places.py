"""The binary search, against numpy's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simstudy.kernels.ranks.places import places_among

HALVES = st.integers(-40, 40).map(lambda whole: whole / 2)


@given(st.lists(HALVES, min_size=1, max_size=70), st.lists(HALVES, max_size=30))
def test_places_are_those_of_searchsorted_up_to_the_last(edges, values):
    edges, values = np.sort(edges), np.array([values, values[::-1]]).T
    expected = np.searchsorted(edges, values).clip(max=len(edges) - 1)
    np.testing.assert_array_equal(places_among(edges, values), expected)
