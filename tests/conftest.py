import pytest
from hypothesis import settings

from cobuy.store.location import Location
from staged_shop import Shop

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark():
    from cobuy.spark import archive
    from cobuy.spark.session import session

    with pytest.MonkeyPatch.context() as patch, session() as running:
        yield running
        # Saving every class that the tests loaded takes most of a minute, and no test gains by it.
        patch.setattr(archive, "_dump", lambda *_: False)


@pytest.fixture
def out(tmp_path):
    return Location.of(tmp_path / "out")


@pytest.fixture
def shop(spark, out):
    return Shop(spark, out)
