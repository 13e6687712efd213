import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steepest
from steepest import InputError, load, read_table, save
from steepest.storage import container

train = partial(steepest.train, model="linear", advice=False)


def houses(n=400, seed=0):
    random = np.random.default_rng(seed)
    area, town = random.uniform(40, 200, n), random.choice(["Ayr", "Bath", "Cork"], n)
    price = 3 * area + 50 * (town == "Bath") + random.normal(0, 10, n)
    return pl.DataFrame(
        {"house_id": np.arange(1, n + 1), "area": area, "town": town, "country": ["UK"] * n}
    ).with_columns(price=price)


def sales(n=300, labels=("No", "Yes")):
    frame = houses(n)
    sold = pl.Series(labels).gather((frame["price"] > 380).cast(pl.Int8))
    return frame.select("area", "town", sold=sold)


@pytest.fixture(scope="module")
def prices():
    return train(houses(), target="price")


def test_the_report_says_what_was_done(prices):
    report = json.loads(json.dumps(prices.report, allow_nan=False))
    assert (report["rows"], report["task"], report["model"]) == (400, "regression", "linear")
    assert [entry["column"] for entry in report["excluded"]] == ["house_id", "country"]
    assert report["score"]["low"] < 10 < report["score"]["high"] < 12
    assert report["baseline"]["value"] == pytest.approx(houses()["price"].std(ddof=0))
    assert f"{report['score']['value']:.4g}" in str(prices)


def test_intervals_cover_nine_rows_in_ten():
    fresh = train(houses(3000), "price").predict_table(houses(5000, seed=1))
    assert fresh.columns == [*houses().columns, "prediction", "lower", "upper"]
    assert 0.88 < fresh["price"].is_between(fresh["lower"], fresh["upper"]).mean() < 0.92


def test_the_score_interval_covers_the_score_on_fresh_rows():
    fresh, covered = houses(4000, seed=999), []
    for seed in range(40):
        model = train(houses(60, seed), "price")
        found = model.report["score"]
        covered.append(found["low"] <= model.evaluate(fresh)["score"]["value"] <= found["high"])
    assert np.mean(covered) >= 0.9


def test_a_positive_target_is_never_predicted_below_zero(prices):
    rows = prices.predict_table(pl.DataFrame({"area": [-50.0, 1.0], "town": ["Ayr", "Ayr"]}))
    assert rows["lower"].to_list() == [0, 0]
    assert rows["prediction"][0] == 0


def test_a_changed_unit_is_noticed(prices):
    frame = houses(5).with_columns(pl.col("area") * 1000)
    with pytest.warns(UserWarning, match="'area'") as caught:
        prices.predict(frame)
    assert caught[0].filename == __file__
    notes = prices.predict_with_notes(frame).notes
    assert notes == ["'area' is roughly 1,000 times larger than in training. Check its unit."]


def test_a_wild_value_does_not_wreck_the_model():
    frame = houses()
    frame[7, "area"] = 1e9
    assert train(frame, "price").evaluate(houses(seed=1))["score"]["value"] < 11


def test_one_far_value_does_not_blow_up_a_count():
    random = np.random.default_rng(0)
    x = random.normal(size=500)
    frame = pl.DataFrame({"x": np.r_[40, x[1:]], "y": random.poisson(np.exp(x))})
    report = train(frame, "y").report
    assert report["score"]["value"] < 0.7 * report["baseline"]["value"]


def test_a_colliding_input_column_is_kept(prices):
    frame = houses(3).with_columns(lower=pl.lit("a"), input_lower=pl.lit("b"))
    with pytest.warns(UserWarning, match="kept as 'input_input_lower'"):
        rows = prices.predict_table(frame)
    assert rows.select("input_input_lower", "input_lower").row(0) == ("a", "b")
    assert rows["lower"].dtype == pl.Float64


@pytest.mark.parametrize("labels", [("No", "Yes"), (2, 4), (False, True), (0.5, 1.5), ("-1", "+1")])
def test_classes_keep_their_spelling_through_the_model_file(labels, tmp_path):
    frame = sales(labels=labels)
    model = train(frame, "sold", out=tmp_path)
    loaded = load(tmp_path)
    rows = loaded.predict_table(frame)
    assert rows.columns[-2:] == [f"probability_{label}" for label in labels]
    assert (rows["prediction"] == frame["sold"]).mean() > 0.95
    assert np.array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert loaded.evaluate(frame, metric="accuracy")["score"]["value"] > 0.95
    assert loaded.report == json.loads((tmp_path / "report.json").read_text()) == model.report


def test_frames_and_files_give_one_result(prices, tmp_path):
    houses().write_csv(tmp_path / "houses.csv")
    for source in (tmp_path / "houses.csv", pd.DataFrame(houses().to_dict(as_series=False))):
        np.testing.assert_allclose(train(source, "price").predict(source), prices.predict(houses()))


def test_evaluate_matches_labels_loosely_and_names_the_rest():
    model, frame = train(sales(), "sold"), sales()
    loose = frame.with_columns(pl.col("sold").replace({"Yes": " YES. ", "No": "no"}))
    assert model.evaluate(loose)["score"] == model.evaluate(frame)["score"]
    loose[0, "sold"], loose[1, "sold"] = "Maybe", None
    report = model.evaluate(loose)
    assert (report["rows"], report["unmatched_labels"]) == (298, {"Maybe": 1})
    assert report["rows_left_out"] == {"no target": 1, "an unknown label": 1}
    with pytest.raises(InputError, match=r"'oui'.*knows 'No', 'Yes'"):
        model.evaluate(frame.with_columns(sold=pl.lit("oui")))


def test_weights_count_in_the_fit_and_in_the_score():
    x = np.random.default_rng(0).normal(size=1000)
    heavy = np.arange(1000) % 2 == 0
    frame = pl.DataFrame({"x": x, "y": np.where(heavy, x, -x), "w": np.where(heavy, 9.0, 1.0)})
    model = train(frame, "y", weight="w")
    assert model.predict(pl.DataFrame({"x": [1.0]}))[0] == pytest.approx(0.8, abs=0.05)
    assert model.report["score"]["value"] == pytest.approx(0.6, abs=0.05)  # sqrt(1 - 0.8^2)
    assert model.evaluate(frame)["score"]["value"] == pytest.approx(0.6, abs=0.05)


def test_an_exposure_scales_the_predicted_count():
    random = np.random.default_rng(0)
    x, years = random.normal(size=3000), random.uniform(0.1, 2, 3000)
    frame = pl.DataFrame({"x": x, "years": years, "y": random.poisson(years * np.exp(x / 2))})
    model = train(frame, "y", exposure="years")
    rows = model.predict_table(pl.DataFrame({"x": [0.0, 0.0, 1.0], "years": [1.0, 3.0, 1.0]}))
    assert rows["prediction"].to_list() == pytest.approx([1, 3, np.exp(0.5)], rel=0.06)
    assert rows["lower"][0] == 0
    assert model.report["score"]["metric"] == "poisson_deviance"


def test_drop_keep_and_rows_without_a_target():
    frame = houses()
    frame[3, "price"] = None
    report = train(frame, "PRICE", drop="town", keep=["house_id"]).report
    assert [column["name"] for column in report["columns"]] == ["house_id", "area"]
    assert (report["rows"], report["rows_left_out"]) == (399, {"no target": 1})
    assert "town" in [entry["column"] for entry in report["excluded"]]


@pytest.mark.parametrize(
    "y", [[1.5, 2, 3.1, 4, 5], list("aaaab"), list("aabbc"), [0.0, 0, 0, 0, 7.5]]
)
def test_five_rows_are_enough(y):
    frame = pl.DataFrame({"x": [0.1, 0.2, 0.35, 0.4, 0.5], "y": y})
    model = train(frame, "y")
    assert np.isfinite(model.report["score"]["value"])
    assert len(model.predict(frame)) == 5


def changed(column, row, value):
    frame = houses().with_columns(w=1.0)
    if isinstance(value, str):
        frame = frame.cast({column: pl.String})
    frame[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (houses(), {"target": "prize"}, "Did you mean 'price'"),
        (houses(), {"target": "country"}, "nothing to learn"),
        (houses(), {"drop": "twon"}, "Did you mean 'town'"),
        (houses(), {"drop": "price"}, "both --target and --drop"),
        (houses(), {"weight": "Price"}, "both --target and --weight"),
        (houses(), {"drop": ["area", "town"]}, "no column to learn"),
        (houses(), {"model": "liner"}, "Did you mean 'linear'"),
        (houses(), {"seed": -1}, "seed"),
        (houses(), {"budget": 0}, "--budget must be a number above zero"),
        (houses(), {"budget": "soon"}, "--budget must be a number"),
        (houses(), {"cost_ratio": 5}, "two classes, and 'price' has numbers"),
        (houses(), {"cost_ratio": np.nan}, "--cost-ratio must be a number"),
        (houses(), {"good_enough": -1}, "good.enough"),
        (houses(), {"settings": {"penality": 1}}, "Did you mean 'penalty'"),
        (houses(), {"target": "town", "task": "regression"}, "must be a number"),
        (houses(), {"task": "classification"}, "400 different values"),
        (houses(), {"task": "regression", "exposure": "area"}, "is for counts"),
        (pl.concat([houses(1001)] * 3), {"task": "classification"}, "limit is 1,000 classes"),
        (houses(4), {}, "at least 5"),
        (houses(4).clear(), {}, "no rows|empty"),
        (changed("price", 5, -1.0), {"task": "count"}, r"row \d: 'price' is -1.*negative"),
        (changed("price", 5, "ask Bob"), {}, "ask Bob"),
        (changed("w", 5, -1.0), {"weight": "w"}, r"row \d: 'w' is -1.*negative"),
        (changed("w", 5, None), {"weight": "w"}, "'w' is empty"),
        (changed("w", 5, 0.0), {"exposure": "w"}, "count is above zero"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(frame, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(frame, **{"target": "price", **options}, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    train(houses(), "price", out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fill_up(path, *contents):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(container, "write", fill_up)
    with pytest.raises(InputError, match=r"model\.safetensors: No space left"):
        train(sales(), "sold", out=tmp_path, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_any_one_value_forged_is_refused_or_harmless(tmp_path):
    """A file that has been edited and given a fresh checksum must not cause a crash."""
    frame, path = (
        sales(60).with_columns(note=pl.format("a {} b c d {}", "town", "area")),
        tmp_path / "m",
    )
    save(train(frame, "sold"), path)
    model = load(path)
    description, tensors = container.encode(model, model.classes.get)
    tree = json.loads(description)

    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list) and key != "report":
                yield from places(node[key])

    refused = 0
    for node, key in list(places(tree)):
        original = node[key]
        for node[key] in (None, "x", -1, []):
            container.write(path, json.dumps(tree), tensors)
            try:
                forged = load(path)
                assert len(forged.predict_table(frame.head(2))) == 2
            except InputError:
                refused += 1
        node[key] = original
    assert refused > 100


def test_adult_evaluates_on_its_test_file(shared):
    report = train(shared("tables/adult.data"), "column_15").evaluate(
        shared("tables/adult-test.csv")
    )
    assert (report["rows"], report["unmatched_labels"]) == (16281, {})
    assert report["score"]["value"] < 0.325


@pytest.mark.parametrize(
    ("name", "target", "peer"),
    [
        ("Telco-Customer-Churn.csv", "Churn", 0.4308),
        ("bank.csv", "y", 0.2665),
        ("california-housing.csv", "median_house_value", 66_805),
        ("ames-house-prices.csv", "SalePrice", 23_720),
    ],
)
def test_real_tables_score_as_well_as_a_tuned_linear_pipeline(shared, name, target, peer):
    frame = read_table(shared(f"tables/{name}"))
    held_out = np.arange(len(frame)) % 5 == 4
    model = train(frame.filter(~held_out), target)
    assert model.evaluate(frame.filter(held_out))["score"]["value"] < 1.005 * peer


def test_names_and_numbers_may_come_as_numpy_and_pandas_give_them(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, 4)))
    frame[0] = frame[0] + frame[1] > 3
    numbers = {"cost_ratio": np.float32(2), "good_enough": np.float32(0.5)}
    model = train(
        frame,
        0,
        drop=[2],
        keep=None,
        weight=3,
        out=tmp_path,
        **numbers,
        model="linear",
        advice=False,
    )
    assert [column.name for column in model.columns] == ["1"]
    assert model.report["weight"] == "3"
    assert model.report["errors"]["threshold"]["value"] == 1 / 3


def test_a_dask_frame_is_refused_with_a_way_out():
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame({"y": range(9)}))
    with pytest.raises(InputError, match="to_parquet"):
        train(frame, "y")
