"""The fixtures that all suites share, and the order of the tests."""

import csv
import os
import sqlite3  # noqa: F401  Before any wheel loads the older C++ library of the system.

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import generated  # noqa: E402
from tests.support.harness import Project  # noqa: E402
from tests.support.kafka import running_broker  # noqa: E402
from tests.support.paths import PUBLIC_DATA  # noqa: E402
from tests.support.registry import Registry  # noqa: E402
from tests.support.web_server import serving  # noqa: E402

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

NO_PUBLIC_DATA = "TAILRACE_TEST_DATA does not name the folder of public data"


def pytest_report_header():
    return f"public data: {PUBLIC_DATA}" if PUBLIC_DATA else NO_PUBLIC_DATA


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture
def writer(tmp_path):
    """A second pipeline, whose output the first one reads."""
    made = Project(tmp_path / "writer")
    yield made
    made.close()


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One for each worker, whose tests share it in turn."""
    with running_broker(tmp_path_factory.mktemp("broker") / "broker.log") as started:
        yield started


@pytest.fixture
def own_broker(tmp_path_factory):
    """For a test that freezes or kills its broker."""
    with running_broker(tmp_path_factory.mktemp("broker") / "broker.log") as started:
        yield started


@pytest.fixture
def registry():
    made = Registry()
    with serving(made) as made.url:
        yield made


@pytest.fixture
def test_data():
    return PUBLIC_DATA or pytest.skip(NO_PUBLIC_DATA)


@pytest.fixture(scope="session")
def generated_data(tmp_path_factory):
    """A folder with stand-ins for the public weather.csv and earthquakes.json."""
    folder = tmp_path_factory.mktemp("generated")
    generated.write_weather(folder / "weather.csv")
    generated.write_earthquakes(folder / "earthquakes.json")
    return folder


@pytest.fixture
def origin():
    """Which data `data_folder` has. A test runs on each with the mark `on_all_data`."""
    return "public" if PUBLIC_DATA else "generated"


@pytest.fixture
def data_folder(request, origin):
    return request.getfixturevalue("test_data" if origin == "public" else "generated_data")


@pytest.fixture
def readings(data_folder):
    with (data_folder / "weather.csv").open() as file:
        return sorted(csv.DictReader(file), key=lambda reading: reading["time_hour"])
