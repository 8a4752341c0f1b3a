import numpy as np
import pytest

from cobuy.engine.subset import Subset


@pytest.mark.parametrize("count", [0, 1, 40, 5000])
def test_a_member_has_its_place_and_any_other_number_the_next(count):
    given = np.random.default_rng(count).integers(1000, size=count, dtype=np.int32)
    places = {number: place for place, number in enumerate(sorted(set(given)))}
    asked = np.arange(1200, dtype=np.int32)
    assert Subset.of(given).places(asked).tolist() == [places.get(number, len(places)) for number in asked]
