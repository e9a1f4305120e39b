"""Handlers and tests that were written against a release work with today's build."""

import pytest

from tests.compatibility.abi import abi_layout
from tests.compatibility.programs import (
    compile_programs,
    run_cases,
    run_cpp_driver,
    run_python_driver,
)
from tests.compatibility.release import RELEASES
from tests.compatibility.stand_in import DAEMON, misspelling, stand_in
from tests.support.paths import BUILD

FIRST = RELEASES[0]
ABI = "include/tailrace/abi.h"
PYTHON_SETUP = "lib/python/tailrace/_handler.py"
# Two calls with the same type, so that only their places tell them apart.
SWAPPED_CALLS = {
    "(*set_timer)": "(*a)",
    "(*delete_timer)": "(*set_timer)",
    "(*a)": "(*delete_timer)",
}


def layout_lost(release, build, folder):
    return abi_layout(release.headers(folder / "headers")) - abi_layout(build / "include")


@pytest.mark.parametrize("run", [run_cases, run_cpp_driver, run_python_driver])
def test_programs_run_as_they_were_built(release, compiled, run):
    run(BUILD, compiled(release))


def test_sources_compile_against_todays_headers(release, tmp_path):
    programs = compile_programs(release, BUILD / "include", tmp_path / "programs")
    run_cases(BUILD, programs)
    run_cpp_driver(BUILD, programs)


def test_the_abi_has_only_grown(release, tmp_path):
    assert layout_lost(release, BUILD, tmp_path) == set()


@pytest.mark.parametrize(
    ("changes", "lost"),
    [
        (SWAPPED_CALLS, {"TailraceHost.set_timer", "TailraceHost.delete_timer"}),
        ({"int32_t is_tombstone;": "float is_tombstone;"}, {"TailraceRow.is_tombstone"}),
        ({"} TailraceParam;": "int64_t more; } TailraceParam;"}, {"TailraceParam"}),
        ({"TAILRACE_MAP = 2": "TAILRACE_MAP = 3"}, {"TAILRACE_MAP"}),
        ({"} TailraceHost;": "void (*more)(void); } TailraceHost;"}, set()),
    ],
)
def test_a_broken_layout_is_noticed(tmp_path, changes, lost):
    broken = stand_in(tmp_path / "build", {ABI: changes})
    assert {line.split()[0] for line in layout_lost(FIRST, broken, tmp_path)} == lost


def test_a_handler_and_a_daemon_that_disagree_on_the_abi_are_noticed(tmp_path):
    broken = stand_in(tmp_path / "build", {ABI: SWAPPED_CALLS})
    programs = compile_programs(FIRST, broken / "include", tmp_path / "programs")
    with pytest.raises(AssertionError, match="does not hold"):
        run_cases(BUILD, programs)


def test_a_renamed_cpp_method_is_noticed(tmp_path):
    broken = misspelling(tmp_path / "build", "AppendAll", file="include/tailrace/state.h")
    with pytest.raises(AssertionError, match=r"no member named .AppendAll"):
        compile_programs(FIRST, broken / "include", tmp_path / "programs")


def test_a_renamed_python_method_is_noticed(tmp_path, compiled):
    broken = misspelling(tmp_path / "build", "def param_list", file=PYTHON_SETUP)
    with pytest.raises(AssertionError, match="no attribute 'param_list'"):
        run_cases(broken, compiled(FIRST))


@pytest.mark.parametrize("run", [run_cpp_driver, run_python_driver])
def test_a_renamed_step_is_noticed(tmp_path, compiled, run):
    # The whole text alone, since a symbol of the standard library has that word in it too.
    broken = stand_in(tmp_path / "build", {DAEMON: {"advance\0": "advancQ\0"}})
    with pytest.raises(AssertionError, match="unknown key 'advance'"):
        run(broken, compiled(FIRST))
