import pytest

from tests.support.azurite import Container, running_azurite


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    with running_azurite(tmp_path_factory.mktemp("store")) as started:
        yield started


@pytest.fixture
def bucket(store, project):
    """The project keeps its checkpoint there."""
    made = Container(store)
    project.keep_in(made)
    yield made
    project.close()
    made.relay.close()
