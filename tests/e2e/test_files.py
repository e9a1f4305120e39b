"""The file source, and the file and console sinks."""

import csv
import io
import json

ROW = {"key": "a", "amount": 1}
LINE = json.dumps(ROW)


def test_new_files_and_added_lines_are_picked_up(project):
    daemon = project.start().await_ready()
    (project.folder / "in/_SUCCESS").write_text("ignored")
    path = project.folder / "in/growing.jsonl"
    with path.open("w") as file:
        file.write(f"{LINE}\n{LINE[:9]}")
        file.flush()
        daemon.await_rows(1)
        file.write(f"{LINE[9:]}\n{LINE}")
    assert daemon.await_rows(3) == [ROW] * 3
    daemon.stop()
    with path.open("a") as file:
        file.write(f"\n{LINE}\n")
    assert project.run().rows == [ROW]
    path.touch()
    assert project.run().rows == []


def test_replaced_file_is_refused(project):
    project.add_file([ROW], "rows.jsonl")
    project.run()
    project.add_file([{"key": "b", "amount": 2}] * 2, "rows.jsonl")
    assert "rows.jsonl was replaced" in project.run(code=1).error


def test_glob_and_missing_path(project):
    for name in ("2024/a.json", "2025/a.json", "2025/a.txt"):
        (project.folder / "in" / name).parent.mkdir(exist_ok=True)
        (project.folder / "in" / name).write_text(LINE)
    project.source["file"]["path"] = "inn/*/*.json"
    assert "correct `file.path`" in project.run(code=2).error
    project.source["file"]["path"] = "in/*/*.json"
    assert project.run().rows == [ROW] * 2
    project.source["file"]["path"] = "in/**/*.json"
    assert "matches one name, as `*` does" in project.run().log


def test_a_line_like_those_before_must_end_with_its_record(project):
    project.source["schema"] = {"v": "int64"}
    project.collect("rows.rejected")
    endings = {100: b"\r", 200: b" ", 300: b"x", 400: b"\rx", 500: b'{"v":1}'}
    project.add_file([b'{"v":%d}' % v + endings.get(v, b"") for v in range(1, 600)])
    run = project.run()
    assert run.rows == [{"v": v} for v in range(1, 600) if v not in (300, 400, 500)]
    assert [row["offset"] for row in project.collected("rows.rejected")] == [300, 400, 500]


def test_bad_json_spoils_nothing_after_it(project):
    project.source["schema"] = {"v": "int64"}
    project.collect("rows.rejected")
    bad = [b'{"v":12x}', b'{"v":004}', b'{"v":', b'{"v":1,"s":"\xff"}', b'{"v":1}{"v":1}', b"[1]"]
    project.add_file([b'\xef\xbb\xbf{"v":1}\r', b"", *bad, b'{"v":2}'])
    assert project.run().rows == [{"v": 1}, {"v": 2}]
    rejected = project.collected("rows.rejected")
    assert [row["offset"] for row in rejected] == [3, 4, 5, 6, 7, 8]
    assert [row["raw"] for row in rejected] == [
        line.decode(errors="backslashreplace").replace("xff", "xFF") for line in bad
    ]


def test_csv_resumes_in_the_middle_and_counts_lines(project):
    project.source["format"] = "csv"
    project.collect("rows.rejected")
    path = project.add_file([b"amount,unused,key\r", b'1,x,"two\nlines, ""quoted"""\r'], "a.csv")
    assert project.run().rows == [{"key": 'two\nlines, "quoted"', "amount": 1}]
    with path.open("a") as file:
        file.write('NA,x,NA\n1,2\n3,x,"never closed\n4,x,\n')
    assert project.run().rows == [{"key": "NA", "amount": None}, {"key": None, "amount": 4}]
    assert [row["offset"] for row in project.collected("rows.rejected")] == [5, 6]


def test_csv_whose_header_fits_no_column(project):
    project.source["format"] = "csv"
    project.add_file([b"key:amount", b"a:1"], "a.csv")
    assert "`csv.delimiter`" in project.run(code=2).error
    project.source["csv"] = {"delimiter": ":"}
    assert project.run().rows == [ROW]


def test_column_that_never_comes_gets_a_warning(project):
    project.add_file([{"key": "a", "amuont": 1}] * 1500)
    assert (
        project.run().log.count("the column 'amount' is null or missing in all of the first 1000")
        == 1
    )


def test_csv_output_reads_back_with_pythons_reader(project):
    keys = ["plain", 'a "b", c', "two\nlines", "", "é"]
    project.add_file({"key": key, "amount": i} for i, key in enumerate(keys))
    project.config["sinks"] = {
        "screen": {"input": "rows", "console": {}, "format": "csv"},
        "folder": {"input": "rows", "file": {"path": "out"}, "format": "csv"},
    }
    printed = project.run().stdout
    (file,) = (project.folder / "out").iterdir()
    expected = [{"key": key, "amount": str(i)} for i, key in enumerate(keys)]
    assert list(csv.DictReader(io.StringIO(printed))) == expected
    assert (file.suffix, file.read_text()) == (".csv", printed)


def test_published_files_may_be_taken_away(project):
    project.collect("rows")
    for amount in (1, 2):
        project.add_file([ROW | {"amount": amount}])
        assert "warning" not in project.run().log
        assert project.collected("rows") == [ROW | {"amount": amount}]
        project.delete("rows")
