"""`train` on files that are made to seem too large, beside the answers from all their rows."""

import shlex
import socket

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from steepest import InputError, load, train
from steepest.core import extras
from steepest.errors import MissingExtraError
from steepest.jobs.streamed.passes import Passes
from steepest.tables.encoding.features import extract_features
from steepest.tables.encoding.forms import dense

N = 20_000
PLAIN = {"penalty": 300.0, "knots": 0, "degree": 1}


def asking(shop, target, *more):
    return shop.select("a", "b", "kind", *more, y=target)


def matrix_of(model, frame):
    features = extract_features(frame, model.columns)
    return dense(model.predictor.encoder.encode(features, np.arange(frame.height)))


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_ridge_is_that_of_every_row(streamed, shop, name):
    frame = asking(shop, "number", "years").sort("y")
    model = streamed(frame, name=name, settings=PLAIN, weight="years")
    weights, X = frame["years"] / frame["years"].mean(), matrix_of(model, frame)
    truth = Ridge(300).fit(X, frame["y"], weights)
    (member,) = model.predictor.members
    assert member.estimator.coef_ * member.scale.spread == pytest.approx(truth.coef_, rel=1e-8)
    assert model.predict(frame) == pytest.approx(truth.predict(X), abs=1e-8)
    assert model.report["rows"] == model.predictor.rows == N
    assert model.report["split"]["rows"] == pytest.approx(N / 5, rel=0.2)
    assert model.report["score"]["value"] == pytest.approx(1, abs=0.05)


def test_logistic_regression_is_that_of_every_row_of_a_file_sorted_by_class(streamed, shop):
    frame = asking(shop, "class").sort("y")
    model = streamed(frame, settings=PLAIN)
    truth = LogisticRegression(C=1 / 300, tol=1e-10).fit(matrix_of(model, frame), frame["y"])
    assert model.predictor.members[0].estimator.coef_ == pytest.approx(truth.coef_, abs=1e-4)
    whole = train(frame, "y", model="linear", settings=PLAIN, advice=False).report["score"]
    assert model.report["score"]["value"] == pytest.approx(whole["value"], rel=0.05)


def test_counts_over_an_exposure(streamed, shop):
    frame = asking(shop, "count", "years")
    model = streamed(frame, settings=PLAIN, exposure="years")
    alpha, X = 300 * frame["y"].sum() / frame["years"].sum() / N, matrix_of(model, frame)
    truth = PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-10)
    truth.fit(X, frame["y"] / frame["years"], frame["years"])
    assert model.predict(frame) == pytest.approx(
        truth.predict(X) * frame["years"].to_numpy(), rel=1e-4
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [("discriminant", {"shrinkage": 1e-6, "quadratic": False}), ("bayes", {"smoothing": 1})],
)
def test_generative_models_are_those_of_every_row(streamed, shop, name, settings):
    frame = asking(shop, "class").drop("b").sort("y")
    options = {"model": name, "settings": settings | {"sharpness": 1}, "advice": False}
    features, rows = extract_features(frame, streamed(frame, **options).columns), np.arange(N)
    found, truth = (
        model.predictor.predict(features, rows)
        for model in (streamed(frame, **options), train(frame, "y", **options))
    )
    assert found == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize("name", ["linear", "bayes"])
def test_words(streamed, name):
    random = np.random.default_rng(0)
    y = random.integers(2, size=N // 2)
    words = random.integers(150, size=(len(y), 6)) + 100 * y[:, None]
    frame = pl.DataFrame({"note": [" ".join(f"w{k}" for k in row) for row in words], "y": y})
    model = streamed(frame, model=name)
    assert model.predictor.rows == len(y)
    assert (model.predict(frame) == y).mean() > 0.99


def test_the_score_is_of_rows_that_the_model_had_not_seen(streamed):
    """Each code has its own number, so a model that has seen a row knows half of its noise."""
    random = np.random.default_rng(0)
    codes = random.permutation(np.arange(N) // 4)
    frame = pl.DataFrame({"zone": [f"z{k}" for k in codes], "y": random.normal(size=N)})
    frame = frame.with_columns(a=random.normal(size=N))
    model = streamed(frame, group="none", keep="zone", settings=PLAIN | {"penalty": 0.1})
    assert model.evaluate(frame)["score"]["value"] < 0.9
    assert model.report["score"]["value"] > 1.1


def test_entities_that_a_sample_meets_only_once_are_held_out_whole(streamed, monkeypatch):
    random = np.random.default_rng(0)
    patient = random.permutation(np.arange(2 * N) // 2)
    y = random.normal(size=N)[patient] + random.normal(0, 0.1, 2 * N)
    frame = pl.DataFrame({"patient_id": 7 * patient, "row": np.arange(2 * N) * 0.5, "y": y})
    seen, spool = [], Passes._spool

    def watched(self, *form):
        seen.append(np.concatenate([learns for _, learns in self._parts()]))
        return spool(self, *form)

    monkeypatch.setattr(Passes, "_spool", watched)
    for drop in ([], ["patient_id"]):
        split = streamed(frame, drop=drop).report["split"]
        assert (split["kind"], split["column"]) == ("group", "patient_id")
        assert not set(patient[seen[-1]]) & set(patient[~seen[-1]])
        assert split["rows"] == (~seen[-1]).sum()


def test_a_product_code_is_no_entity_merely_because_the_sample_has_few_rows_of_each(streamed):
    random = np.random.default_rng(0)
    product = random.integers(150, size=N)
    y = random.normal(size=150)[product] + random.normal(size=N)
    frame = pl.DataFrame(
        {"item_code": [f"P{k}" for k in product], "a": random.normal(size=N), "y": y}
    )
    assert train(frame, "y", model="linear", advice=False).report["split"]["kind"] == "random"
    assert streamed(frame).report["split"]["kind"] == "random"


def test_copies_stay_with_their_originals(streamed):
    random = np.random.default_rng(0)
    originals = pl.DataFrame({"zone": [f"z{k}" for k in range(N // 2)]})
    originals = originals.with_columns(a=random.normal(size=N // 2), y=random.normal(size=N // 2))
    frame = pl.concat([originals, originals])
    report = streamed(frame, keep="zone", settings=PLAIN | {"penalty": 0.1}).report
    assert report["split"]["copied_rows"] == pytest.approx(N / 2, rel=0.1)
    assert report["score"]["value"] > 0.95


@pytest.mark.parametrize("newest_first", [False, True])
def test_the_latest_rows_are_tested(streamed, newest_first):
    random = np.random.default_rng(0)
    a, late = random.normal(size=N), np.arange(N) > 0.93 * N
    days = pl.Series(np.arange(N) // 20).cast(pl.Date)
    frame = pl.DataFrame({"day": days, "a": a, "y": np.where(late, -a, a) + random.normal(size=N)})
    report = streamed(frame.reverse() if newest_first else frame, settings=PLAIN).report
    assert report["split"]["kind"] == "time"
    tested, sampled = report["split"]["rows"], report["streaming"]["sample_rows"]
    assert tested / N == pytest.approx(0.1, abs=4 * (0.09 / sampled) ** 0.5)
    turned = min(1, late.sum() / tested)
    assert report["score"]["value"] == pytest.approx((1 + 4 * turned) ** 0.5, rel=0.07)


def test_the_price_a_step_before_is_no_leak(streamed):
    random = np.random.default_rng(0)
    price = random.normal(size=N + 1).cumsum()
    frame = pl.DataFrame({"t": np.arange(N), "before": price[:-1], "y": price[1:]})
    report = streamed(frame.with_columns(a=price[1:] + random.normal(0, 60, N))).report
    assert report["split"]["kind"] == "time"
    assert not report["leaks"]


def test_a_class_and_a_level_that_come_only_at_the_end_are_learned(streamed, shop):
    late = pl.int_range(N) >= N - 4
    frame = asking(shop, "class").with_columns(
        kind=pl.when(late).then(pl.lit("island")).otherwise("kind"),
        y=pl.when(late).then(pl.lit("maybe")).otherwise("y"),
    )
    model = streamed(frame, name="table.csv", settings=PLAIN | {"penalty": 0.01})
    assert model.report["classes"] == ["maybe", "no", "yes"]
    assert "'maybe'" in model.report["notes"][0]
    assert model.predictor.average[0] == pytest.approx(4 / N)
    assert set(
        model.predictor.predict(extract_features(frame, model.columns), np.arange(N - 4, N)).argmax(
            1
        )
    ) == {0}


def test_a_class_too_rare_for_the_sample_keeps_its_true_share(streamed, shop):
    frame = shop.select("b", "years", a=pl.col("a"), y=(pl.col("number") > 4.6).cast(pl.Int8))
    for name in ("linear", "trees"):
        model = streamed(frame, model=name)
        assert model.predict_proba(frame)[:, 1].sum() == pytest.approx(frame["y"].sum(), rel=0.6)
        assert model.report["other_scores"][1]["score"]["value"] > 0.7


def test_the_task_is_that_of_all_the_rows(streamed, shop):
    frame = asking(shop, "count").rename({"y": "n_visits"})
    assert streamed(frame, "n_visits").report["task"] == "count"
    frame[N - 3, "n_visits"] = -2
    assert streamed(frame, "n_visits").report["task"] == "regression"


def test_targets_that_are_missing_or_bad_deep_in_the_file(streamed, shop):
    frame = asking(shop, "count", "years")
    frame[N - 9, "y"] = None
    frame[N - 8, "years"] = 0
    report = streamed(frame, name="table.csv", weight="years").report
    assert report["rows"] == N - 2
    assert report["rows_left_out"] == {"no target": 1, "a weight of zero": 1}
    frame[N - 5, "y"] = -1
    with pytest.raises(InputError, match=f"row {N - 3}: 'y' is -1"):
        streamed(frame, name="table.csv", task="count")


def test_a_linear_model_on_all_the_rows_beats_the_models_of_the_sample(streamed):
    random = np.random.default_rng(0)
    zone, a = random.integers(300, size=N), random.normal(size=N)
    y = 1.5 * random.normal(size=300)[zone] + (np.abs(a) < 0.5) + random.normal(0, 0.3, N)
    frame = pl.DataFrame({"zone": [f"z{k}" for k in zone], "a": a, "y": y})
    report = streamed(frame, model="auto", advice=True).report
    assert report["streaming"]["on_every_row"] == ["linear"]
    assert report["score"]["value"] < 0.7
    assert report["learning_curve"]["rows"][-1] > N / 2
    # Twice the rows would remove 300 / 16,000 / 2 of the squared error
    assert not any(entry["helps"] for entry in report["advice"] if entry["remedy"] == "more rows")


def test_trees_say_that_they_used_a_sample_and_ask_for_memory(streamed, tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (4, N))
    y = np.sin(2 * X[0] * X[1]) + X[2] * np.sign(X[3]) + random.normal(0, 0.1, N)
    frame = pl.DataFrame(dict(zip("abcdy", [*X, y], strict=True)))
    model = streamed(frame, model="trees", advice=True, out=tmp_path / "model")
    rows = model.report["streaming"]["sample_rows"]
    text, page = " ".join(str(model).split()), (tmp_path / "model" / "report.html").read_text()
    for shown in (text, page):
        assert f"Boosted trees learned from a sample of {rows:,} rows" in shown
        assert "Give it more memory" in shown
        assert "Get more data" not in shown
    (more,) = (entry for entry in model.report["advice"] if entry["remedy"] == "more rows")
    assert "--memory" in shlex.split(more["apply"])
    assert model.report["rows"] == N
    assert load(tmp_path / "model").predict(frame).tolist() == model.predict(frame).tolist()


def test_a_lazy_frame_and_a_folder_give_the_model_of_the_file(streamed, shop, tight, tmp_path):
    frame, folder = asking(shop, "number"), tmp_path / "parts"
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(7000)):
        part.write_parquet(folder / f"{number}.parquet")
    options = {"settings": PLAIN | {"penalty": 1e-6}, "model": "linear", "advice": False}
    expected = streamed(frame, **options).predict(frame.drop_nulls())
    for source in (folder, frame.lazy()):
        model = train(source, "y", memory=tight, **options)
        assert model.report["streaming"]
        assert model.predict(frame.drop_nulls()) == pytest.approx(expected, abs=1e-6)


def test_a_cluster_gives_the_same_model(streamed, shop):
    distributed = pytest.importorskip("distributed")
    frame, options = asking(shop, "class"), {"settings": PLAIN, "model": "linear", "advice": False}
    settings = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=2, protocol="tcp://", **settings) as cluster:
        for fit, said in ((streamed, "The fits on every row"), (train, "only the last fit")):
            model = fit(frame, "y", scheduler=cluster.scheduler_address, **options)
            assert said in model.report["notes"][-1]
            expected = fit(frame, "y", **options).predict_proba(frame)
            assert model.predict_proba(frame) == pytest.approx(expected, abs=1e-5)


def test_a_scheduler_that_cannot_be_used_fails_before_the_table_is_read(monkeypatch):
    pytest.importorskip("distributed")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    monkeypatch.setattr("steepest.core.engine.cluster._SECONDS_TO_CONNECT", 0.2)
    with pytest.raises(InputError, match=f"Cannot reach a Dask scheduler at '{address}'"):
        train("absent.csv", "y", scheduler=address)
    monkeypatch.setitem(extras._MODULES, "dask", ("not_installed",))
    with pytest.raises(MissingExtraError, match="pip install"):
        train("absent.csv", "y", scheduler="local")
