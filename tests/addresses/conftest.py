import pytest

from tests.addresses.world import write_world


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    return write_world(tmp_path_factory.mktemp("addresses") / "world.osm")
