"""Every example runs and draws its picture, and what it teaches is still true."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
NAMES = sorted(script.stem for script in EXAMPLES.glob("*.py"))
LESSONS = {}


def lesson(check):
    """A check of the variables that the script of the same name leaves behind."""
    assert check.__name__ in NAMES
    LESSONS[check.__name__] = check
    return check


def rising(*values):
    return bool((np.diff(values) > 0).all())


@lesson
def gradient_descent(run):
    slow, middling, fast = (fit.history_.cost[-1] for fit in run.fits.values())
    assert rising(run.least, fast, 1.01 * run.least, middling, slow)
    assert "diverges" in run.printed


@lesson
def regularisation(run):
    little, some, much = run.held_out.values()
    assert some > max(little, much) + 0.03
    assert rising(*reversed(run.trained.values()))


@lesson
def svm_kernels(run):
    linear, smooth, sharp = run.scores
    assert smooth > max(linear, sharp) + 0.03


@lesson
def expectation_maximisation(run):
    assert rising(*run.model.lower_bounds_)
    assert run.model.weights_ == pytest.approx([2 / 3, 1 / 3], abs=0.03)


@lesson
def factor_analysis(run):
    assert np.sqrt(run.factors.noise_variance_) == pytest.approx(run.noise, abs=0.15)
    assert run.factors.components_ == pytest.approx(run.loadings, abs=0.15)
    assert "component on the essay" in run.printed


@lesson
def learning_theory(run):
    assert np.mean(run.gaps > run.hoeffding) <= 0.05
    slope = np.polyfit(np.log(run.sizes), np.log(run.gaps.mean(axis=0)), 1)[0]
    assert slope == pytest.approx(-0.5, abs=0.05)


@lesson
def photo_ocr(run):
    healthy, *damaged = run.results.values()
    assert healthy.score > 0.7
    assert [result.largest.name for result in damaged] == list(run.stages)


@lesson
def recommending(run):
    assert run.error < 0.5 * run.plain_error
    assert run.model.recommend(0, 5).items.max() < 15
    assert run.model.recommend(99, 5).items.min() > 45


@lesson
def vectorising(run):
    assert "the same: True" in run.printed
    assert run.by_hand == pytest.approx([run.model.intercept_, *run.model.coef_])


@lesson
def logistic_regression(run):
    newton, descent = run.steps.values()
    assert 0 < newton < 7 and descent > 100


@lesson
def one_vs_all(run):
    assert min(run.one_vs_all, run.softmax) > 0.95


@lesson
def generative_models(run):
    assert run.scores[2] > max(run.scores[:2]) + 0.05


@lesson
def spam_filter(run):
    assert run.errors[1] < 0.05 and run.errors[0] > 0.2


@lesson
def backpropagation(run):
    assert run.right < 1e-8 and run.wrong > 1e-2
    assert run.network.score(run.X, run.y) > 0.95


@lesson
def bias_and_variance(run):
    assert run.verdicts == {1: "bias", 2: "balanced", 6: "variance"}


@lesson
def k_means(run):
    assert rising(0, *reversed(run.errors.values()))


@lesson
def principal_components(run):
    for share, count in run.needed.items():
        assert run.held[count - 2] < share <= run.held[count - 1]


@lesson
def cocktail_party(run):
    assert run.likeness(run.found).min() > 0.99
    assert run.likeness(run.heard).max() < 0.9


@lesson
def anomalies(run):
    assert run.f1["diag"] < 0.4 and run.f1["full"] > 0.85


@lesson
def local_regression(run):
    narrow, middling, wide = run.errors.values()
    assert 2 * middling < min(narrow, wide)


@lesson
def generalised_linear_models(run):
    assert run.poisson.coef_[0] == pytest.approx(0.14, abs=0.015)
    assert run.gaussian.predict(run.days)[0] < 0 < run.poisson.predict(run.days)[0]


@lesson
def hidden_markov(run):
    assert np.sort(run.spread) == pytest.approx([0.6, 2], rel=0.1)
    assert np.mean((run.model.predict(run.returns) == run.wild) == run.truth) > 0.95


@lesson
def helicopter(run):
    assert run.settled.max() < 1
    assert np.linalg.norm((run.drifting - run.HOVER)[-1, :2]) > 10


@lesson
def pendulum(run):
    assert np.cos(run.plan.states[-1, 0]) < -0.999
    assert abs(run.plan.actions).max() <= run.MOST_TORQUE


@lesson
def grid_world(run):
    assert "worth 0.705. Beside the pit, go up" in run.printed  # Russell and Norvig's value
    assert run.plan.act((1, 2)) == "right"


@lesson
def convolutional_network(run):
    network, linear = run.scores
    assert network > 0.95 and linear < 0.7


@lesson
def translation(run):
    assert run.score > 0.97


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Run a script as Python would, but in this process, and give its variables and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    pyplot.switch_backend("agg")

    def run(name):
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return SimpleNamespace(**variables | {"printed": capsys.readouterr().out})

    yield run
    pyplot.close("all")


@pytest.mark.parametrize("name", NAMES)
def test_example(name, run_example, tmp_path):
    run = run_example(name)
    assert run.printed.strip()
    assert [path.name for path in tmp_path.iterdir()] == [f"{name}.png"]
    is_inked = pyplot.imread(f"{name}.png")[..., :3].min(axis=-1) < 0.9
    assert 0.02 < is_inked.mean() < 0.98
    panels = pyplot.gcf().axes
    assert panels and all(ax.has_data() or ax.texts for ax in panels)
    if name in LESSONS:
        LESSONS[name](run)


@pytest.mark.parametrize("name", NAMES)
def test_it_is_in_the_gallery_and_the_course(name):
    assert (EXAMPLES / "pictures" / f"{name}.png").stat().st_size < 60_000
    gallery = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert f"({name}.py)" in gallery and f"(pictures/{name}.png)" in gallery
    assert f"(../examples/{name}.py)" in (ROOT / "docs" / "course.md").read_text(encoding="utf-8")


def test_the_links_of_the_gallery():
    targets = re.findall(r"\]\(([^)#]+)", (EXAMPLES / "README.md").read_text(encoding="utf-8"))
    assert [target for target in targets if not (EXAMPLES / target).exists()] == []
