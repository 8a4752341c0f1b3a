import pytest
from hypothesis import settings

from cobuy.store.location import Location
from staged_shop import Shop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark():
    from cobuy.spark.session import session

    with session() as running:
        yield running


@pytest.fixture
def out(tmp_path):
    return Location.of(tmp_path / "out")


@pytest.fixture
def shop(spark, out):
    return Shop(spark, out)
