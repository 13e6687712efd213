import gc
import json
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from steepest import Ridge, save
from steepest.cli.main import main

COMMAND = [sys.executable, "-c", "from steepest.cli.main import main; main()"]
QUICK = ["--model", "linear", "--no-advice"]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in a folder that holds shop.csv; give its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    monkeypatch.setattr(gc, "set_threshold", lambda *arguments: None)
    random = np.random.default_rng(0)
    spend = random.uniform(0, 100, 200).round(2)
    stays = np.where(spend + random.normal(0, 10, 200) > 50, "Yes", "No")
    pl.DataFrame({"spend": spend, "code": ["007", "010"] * 100, "stays": stays}).write_csv(
        "shop.csv"
    )

    def run(line, *more):
        quick = QUICK if line.startswith("train") else []
        monkeypatch.setattr(sys, "argv", ["steepest", *line.split(), *more, *quick])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capfd.readouterr()

    return run


def test_train_predict_and_evaluate(run, tmp_path):
    status, out, _ = run("train shop.csv --target stays")
    assert status == 0
    assert "log loss" in out
    assert {path.name for path in (tmp_path / "shop-model").iterdir()} == {
        "model.safetensors",
        "report.json",
        "report.html",
    }
    assert run("predict shop-model shop.csv --out out.csv")[0] == 0
    written, given = (pl.read_csv(name, infer_schema=False) for name in ("out.csv", "shop.csv"))
    assert written[given.columns].equals(given)
    assert written.columns[3:] == ["prediction", "probability_No", "probability_Yes"]
    printed = run("predict shop-model/model.safetensors shop.csv")[1]
    assert pl.read_csv(printed.encode(), infer_schema=False).equals(written)
    report = json.loads(run("evaluate shop-model shop.csv --metric accuracy --json")[1])
    assert report["score"]["value"] == pytest.approx(
        (written["prediction"] == given["stays"]).mean()
    )


def test_json_is_all_that_is_printed(run, tmp_path):
    report = json.loads(run("train shop.csv --target stays --out m --json")[1])
    assert report == json.loads((tmp_path / "m" / "report.json").read_text())
    assert len(json.loads(run("predict m shop.csv --json")[1])["predictions"]) == 200
    assert json.loads(run("predict m shop.csv --out p.parquet --json")[1])["rows"] == 200


def test_the_demo_writes_only_when_asked(run, tmp_path):
    assert "malignant" in run("demo")[1]
    assert [path.name for path in tmp_path.iterdir()] == ["shop.csv"]
    assert json.loads(run("demo --out m --json")[1])["score"]["value"] < 0.12
    assert (tmp_path / "m" / "model.safetensors").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train shop.csv --target stays --out m", "--overwrite"),
        ("train missing.csv --target stays --out m", "--overwrite"),
        ("train missing.csv --target stays --out m --overwrite", "missing.csv"),
        ("train shop.csv --target stay --out m --overwrite", "Did you mean 'stays'"),
        ("train shop.csv --target stays --out shop.csv --overwrite", "not a folder"),
        ("train shop.csv --target stays --out n --set penalty", "NAME=VALUE"),
        ("train shop.csv --target stays --out n --group cod", "Did you mean 'code'"),
        ("predict m shop.csv --out shop.csv --overwrite", "is an input"),
        ("predict m shop.csv --out link.csv --overwrite", "is an input"),
        ("predict m shop.csv --out m/model.safetensors --overwrite", "is an input"),
        ("predict m shop.csv --out other.csv", "--overwrite"),
        ("predict m other.csv --out new.csv", "'spend'"),
        ("predict shop.csv m", "not a Steepest model"),
        ("evaluate ridge.safetensors shop.csv", "holds a Ridge"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(run, tmp_path, line, cause):
    run("train shop.csv --target stays --out m")
    (tmp_path / "link.csv").symlink_to("shop.csv")
    (tmp_path / "other.csv").write_text("code,stays\n007,Yes\n010,No\n")
    save(Ridge().fit([[0], [1]], [0, 1]), "ridge.safetensors")

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert files() == before


def test_users_text_cannot_drive_the_terminal(run):
    name, label = "[bold]\x1b[31mstays", "[/red]\x1b]0;title\x07"
    frame = pl.read_csv("shop.csv").with_columns(pl.col("stays").replace({"Yes": label}))
    frame.rename({"stays": name}).write_parquet("odd.parquet")
    results = [
        run("train odd.parquet --out m --target", name),
        run("evaluate m odd.parquet"),
        run("predict m odd.parquet"),
        run("predict m odd.parquet --json"),
        run("train odd.parquet --out n --target", name + "s"),
    ]
    assert [status for status, *_ in results] == [0, 0, 0, 0, 2]
    assert not {"\x1b", "\x07"} & set("".join(out + err for _, out, err in results))
    assert r"[/red]\x1b]0;title\x07" in results[0][1]


@pytest.mark.parametrize("line", ["--help", "predict --help"])
def test_help_shows_no_value_beside_a_flag(run, line):
    status, out, _ = run(line)
    assert (status, "help" in out, "bool" in out) == (0, True, False)


def test_help_imports_nothing_heavy():
    traced = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(traced, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "train" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "sklearn", "polars", "numba"}


def test_only_the_first_train_compiles_and_it_says_so(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    line = [*COMMAND, "train", "shop.csv", "--target", "stays", "--overwrite", *QUICK]
    first, second = (
        subprocess.run(line, capture_output=True, text=True, check=True).stderr for _ in range(2)
    )
    assert first.count("Compiling") == 1
    assert "Compiling" not in second


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.parametrize(
    "line",
    ["train shop.csv --target spend --out m --model linear", "predict m shop.csv --out m/out.csv"],
)
def test_a_write_that_the_system_refuses_loses_nothing(run, tmp_path, line, monkeypatch):
    import resource

    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # Its file would be refused too
    run("train shop.csv --target spend --out m")
    run("predict m shop.csv --out m/out.csv")
    before = {path: path.read_bytes() for path in (tmp_path / "m").iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    code = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (3000, {limits[1]})); {COMMAND[2]}"
    # Without -B, Python may leave a cut-off .pyc that no later run can import
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, *line.split(), "--overwrite"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write m/")
    assert {path: path.read_bytes() for path in (tmp_path / "m").iterdir()} == before
