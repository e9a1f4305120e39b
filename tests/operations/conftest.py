import pytest

from tests.operations.browser import opened_page
from tests.operations.machine import Machine, run


@pytest.fixture(scope="session")
def debian(tmp_path_factory):
    root = tmp_path_factory.mktemp("debian")
    run("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
    return root


@pytest.fixture
def machine(debian, tmp_path_factory):
    return Machine(debian, tmp_path_factory.mktemp("machine"))


@pytest.fixture
def page():
    with opened_page() as opened:
        yield opened


@pytest.fixture(params=["files", "kafka"])
def send(request, project):
    """Gives records to the project's source, which is of each kind in turn."""
    if request.param == "files":
        return project.add_file
    topic = request.getfixturevalue("broker").new_topic()
    project.read_from(topic)
    return topic.send
