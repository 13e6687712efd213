import polars as pl
import pytest

import steepest
from steepest.errors import InputError
from steepest.jobs.outputs import Folder
from steepest.jobs.predictions import beside
from steepest.jobs.unsupervised.scales import NumberScale
from steepest.tables.reader import load_table

MODEL = NumberScale(0.0, 0.0, 0.0, 1.0)
ROWS = pl.DataFrame({"id": ["007", "008"], "rank": [5, 6]})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_failure_leaves_the_old_set_as_it_was(tmp_path):
    folder = Folder.checked(tmp_path, True, ["rows.csv"], [ROWS])
    folder.write(MODEL, {"run": 1}, "<p>1", {"rows.csv": ROWS})
    before = contents(tmp_path)
    assert sorted(before) == ["model.safetensors", "report.html", "report.json", "rows.csv"]
    assert steepest.load(tmp_path) == MODEL

    def fill_the_disk(path):
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match=r"more\.wav: No space"):
        folder.write(MODEL, {"run": 2}, "<p>2", {"rows.csv": ROWS[:1], "more.wav": fill_the_disk})
    assert contents(tmp_path) == before


def test_files_are_protected_before_the_work(tmp_path):
    (tmp_path / "rows.csv").write_text("a\n1\n")
    with pytest.raises(InputError, match="already exists"):
        Folder.checked(tmp_path, False, ["rows.csv"], [])
    with pytest.raises(InputError, match="is an input"):
        Folder.checked(tmp_path, True, ["rows.csv"], [tmp_path / "rows.csv"])


def test_results_stand_beside_the_input_as_it_was():
    result = beside(load_table(ROWS), {"rank": [2, 1]})
    assert result.table.rows(named=True)[0] == {"id": "007", "input_rank": 5, "rank": 2}
    assert "input_rank" in result.notes[0]
