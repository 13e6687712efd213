import json
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from steepest.cli.main import main
try:
    main()
finally:
    assert not {"sklearn", "numba"} & set(sys.modules)
"""


@pytest.fixture
def inspect(tmp_path):
    def run(text, *flags):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        command = [sys.executable, "-c", PROGRAM, "inspect", tmp_path / "data.csv", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_json_describes_each_column(inspect):
    result = inspect("id;cost;town;day\n1;1,5;Oslo;2024-01-31\n2;?;Rio;\n3;2,5;Oslo;\n", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    found = json.loads(result.stdout)
    assert found["rows"] == 3
    assert [(c["name"], c["kind"], c["missing"], c.get("mean")) for c in found["columns"]] == [
        ("id", "id", 0, None),
        ("cost", "number", 1, 2.0),
        ("town", "category", 0, None),
        ("day", "date", 2, None),
    ]
    assert "Read numbers with a decimal comma in 'cost'." in found["notes"]


def test_text_shows_decisions_and_no_escape_code(inspect):
    result = inspect("Title\n[red]a\x1b[2J;cost\n\x1b[31mx;1.200\ny;3\n", "--decimal", ",")
    assert result.returncode == 0
    assert "\x1b" not in result.stdout
    for shown in ("2 rows, 2 columns", "[red]a", "3 to 1,200", "Skipped row 1"):
        assert shown in result.stdout


def test_an_ambiguous_file_names_the_flag(inspect):
    result = inspect("day,n\n01/02/2024,1\n")
    assert (result.returncode, result.stdout) == (2, "")
    assert "'day'" in result.stderr and "--date-order" in result.stderr
