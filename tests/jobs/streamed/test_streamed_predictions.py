"""`predict` and `evaluate` part by part give what they give in memory."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import steepest
from steepest import InputError, train
from steepest.cli.predict import predict
from steepest.jobs.streamed.predicting import predict_in_parts
from steepest.selection.metrics import METRICS_OF_TASK

ROLES = {"number": {"weight": "years"}, "class": {}, "count": {"exposure": "years"}}


@pytest.fixture(scope="module")
def models(shop):
    frame = shop.head(1500)
    return {
        target: train(
            frame.select("a", "b", "kind", "years", target),
            target,
            model="linear",
            advice=False,
            **roles,
        )
        for target, roles in ROLES.items()
    }


@pytest.fixture(scope="module")
def changed(shop, tmp_path_factory):
    """Sorted by class, with a new level in every part and a slip in the last row."""
    path, row = tmp_path_factory.mktemp("changed") / "new.csv", pl.int_range(shop.height)
    shop.sort("class", maintain_order=True).with_columns(
        kind=pl.when(row % 10 == 0).then(pl.lit("island")).otherwise("kind"),
        a=pl.when(row == shop.height - 1).then(1e6).otherwise("a"),
        prediction=row,
    ).write_csv(path)
    return path


@pytest.mark.parametrize("target", ROLES)
def test_every_row_in_order_with_notes_on_them_all(models, changed, tight, target):
    expected = models[target].predict_with_notes(changed)
    parts = models[target].predict_in_parts(changed, memory=tight)
    frames = list(parts)
    assert len(frames) > 2
    assert_frame_equal(pl.concat(frames), expected.table)
    assert parts.notes == expected.notes
    assert "in 1 of 20,000 rows" in parts.notes[0]
    assert "in 2,000 of 20,000 rows: 'island'" in parts.notes[1]


@pytest.mark.parametrize("target", ROLES)
def test_evaluate_gives_the_scores_of_memory(models, changed, tight, target):
    model = models[target]
    for metric in (None, *METRICS_OF_TASK[model.target.task][3:]):
        found, expected = (model.evaluate(changed, metric=metric, memory=m) for m in (tight, None))
        for ours, theirs in zip(
            *([each, *each["other_scores"]] for each in (found, expected)), strict=True
        ):
            for role in ("score", "baseline"):
                name = ours[role].pop("metric")
                assert name == theirs[role].pop("metric")
                assert ours[role] == pytest.approx(
                    theirs[role], rel=1e-5 if name == "auc" else 1e-9
                )
        assert found["rows"] == expected["rows"]
        assert found["notes"][:2] == expected["notes"]
        assert len(found["notes"]) == 2 + (target == "class")


def test_labels_that_match_no_class_are_counted_over_all_parts(models, shop, tight):
    unknown = pl.when(pl.int_range(shop.height) % 1000 == 0).then(pl.lit("maybe"))
    rows = shop.with_columns(unknown.otherwise("class").alias("class")).lazy()
    assert models["class"].evaluate(rows, memory=tight)["unmatched_labels"] == {"maybe": 20}


def test_a_bad_row_at_the_end_is_named_and_leaves_no_file(models, shop, tight, tmp_path):
    frame = shop.clone()
    frame[shop.height - 1, "years"] = -1
    frame.write_csv(tmp_path / "new.csv")
    with pytest.raises(InputError, match="row 20001: 'years' is -1"):
        models["count"].write_predictions(tmp_path / "new.csv", tmp_path / "out.csv", memory=tight)
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_the_command_prints_one_json_object(models, changed, tight, tmp_path, capsys):
    steepest.save(models["number"], tmp_path)
    predict(tmp_path, changed, memory=tight, as_json=True)
    found, expected = (
        json.loads(capsys.readouterr().out),
        models["number"].predict_with_notes(changed),
    )
    assert (found["rows"], found["notes"]) == (20_000, expected.notes)
    assert_frame_equal(pl.DataFrame(found["predictions"]), expected.table[found["columns"]])


def test_another_kind_of_model_has_its_notes_totalled(shop, tight, tmp_path):
    from steepest.jobs.unsupervised.cluster import cluster

    model, rows = cluster(shop["a", "years"].head(300), k=2), shop["a", "years"]
    rows[np.arange(50, 20_000, 1000), "a"] = 40.0
    rows.write_csv(tmp_path / "new.csv")
    expected = model.predict_with_notes(tmp_path / "new.csv")
    parts = predict_in_parts(model, tmp_path / "new.csv", tight)
    frames = list(parts)
    assert len(frames) > 1
    assert_frame_equal(pl.concat(frames), expected.table)
    assert parts.notes == expected.notes != []
