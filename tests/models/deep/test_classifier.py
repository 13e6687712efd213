import copy
import pickle

import numpy as np
import pytest
import scipy.io
import scipy.ndimage
import scipy.sparse
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import cross_val_score, train_test_split

import steepest
from steepest import ConvNetClassifier, InputError
from steepest.models.deep.images import distortions
from steepest.models.deep.networks.convolutional import distort

NAMES = np.array(["across", "down", "none"])


def small(**settings):
    """One size of network for most tests, so that it is compiled once."""
    return ConvNetClassifier(**{"width": 8, "depth": 1, "max_iter": 3, "tol": 0} | settings)


def bars(count, seed=0):
    random = np.random.default_rng(seed)
    X, kinds = random.normal(0, 0.2, (count, 7, 9)), np.arange(count) % 3
    X[kinds == 0, 3] += 1
    X[kinds == 1, :, 4] += 1
    return X, NAMES[kinds]


X, y = bars(120)
X_new, y_new = bars(150, seed=1)


@pytest.fixture(scope="module")
def model():
    return small().fit(X, y)


def test_the_course_digits(shared):
    data = scipy.io.loadmat(shared("course/digits5000.mat"))
    images, digits = data["X"].reshape(-1, 20, 20), data["y"].ravel()
    train, test, known, answers = train_test_split(images, digits, test_size=0.2, random_state=1)
    model = ConvNetClassifier().fit(train, known)
    assert model.converged_ and model.score(test, answers) >= 0.975


def test_it_learns_and_gives_probabilities(model):
    assert model.score(X_new, y_new) == 1
    chances = model.predict_proba(X_new)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (model.classes_[chances.argmax(axis=1)] == y_new).all()


def test_a_row_does_not_depend_on_its_batch(model):
    together = model.predict_log_proba(X_new)
    assert model.predict_log_proba(X_new[70:71]) == pytest.approx(together[70:71], abs=1e-5)
    among_wild = np.concatenate([1e30 * X_new[:5], X_new[::-1]])
    found = model.predict_log_proba(among_wild)
    assert np.isfinite(found).all() and found[5:] == pytest.approx(together[::-1], abs=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(model, scale, offset):
    other = small().fit(X * scale + offset, y)
    assert (other.pixel_mean_ - offset) / scale == pytest.approx(X.mean(), abs=1e-6)
    assert other.pixel_spread_ / scale == pytest.approx(X.std())
    found = other.predict_proba(X_new * scale + offset)
    assert found == pytest.approx(model.predict_proba(X_new), abs=0.01)


def test_bytes_lists_and_one_channel_are_the_same_images():
    pixels = (X * 80 + 100).astype(np.uint8)
    first = small().fit(pixels, y).predict_proba(pixels)
    second = small().fit(list(pixels[..., None].astype(float)), list(y)).predict_proba(pixels)
    assert (first == second).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (67, 13, 2)])
def test_other_sizes_learn_brightness(shape):
    kinds = np.arange(40) % 2
    images = np.random.default_rng(0).normal(0, 0.1, (40, *shape)) + kinds[:, None, None, None]
    images[..., 1:] = 7  # A constant channel says nothing, whatever it is later
    model = small(depth=0, width=4, augment=False, max_iter=2).fit(images[:20], kinds[:20])
    images[..., 1:] = -1000
    assert model.score(images[20:], kinds[20:]) == 1


def test_augmenting_leaves_exact_position_learnable():
    random = np.random.default_rng(0)
    images, columns = np.zeros((400, 7, 9)), random.integers(3, size=400)
    images[np.arange(400), random.integers(7, size=400), 3 + columns] = 1
    assert small(max_iter=6).fit(images, columns).score(images, columns) == 1


def test_distortion_is_scipys_affine_transform():
    import jax

    random = np.random.default_rng(0)
    images, maps = random.random((6, 7, 9, 2), np.float32), distortions(6, random)
    assert 0 < maps.any(axis=(1, 2)).sum() < 6
    sides = np.array([7, 9])
    for image, by, found in zip(
        images, maps, np.array(jax.jit(distort)(images, maps)), strict=True
    ):
        linear = sides[:, None] * by[:, :2] / sides
        offset = sides * by[:, 2] - linear @ (sides - 1) / 2
        expected = scipy.ndimage.affine_transform(
            image[..., 1], np.eye(2) + linear, offset, order=1, mode="nearest"
        )
        assert found[..., 1] == pytest.approx(expected, abs=1e-5)


def test_the_seed_decides_the_fit(model):
    expected = model.predict_proba(X_new)
    assert (clone(model).fit(X, y).predict_proba(X_new) == expected).all()
    assert (small(random_state=1).fit(X, y).predict_proba(X_new) != expected).any()


def test_rows_without_weight_are_absent(model):
    more, labels = np.concatenate([X, 50 * X_new[:9]]), [*y, *["other"] * 9]
    weighted = small().fit(more, labels, sample_weight=[1] * 120 + [0] * 9)
    assert (weighted.predict_proba(X_new) == model.predict_proba(X_new)).all()


def test_weights_set_the_chances_of_identical_images():
    same = np.tile(X[:1], (30, 1, 1))
    model = small(class_weight={"none": 3}).fit(same, y[:30], np.tile([1, 4, 1], 10))
    assert model.predict_proba(X[:1])[0] == pytest.approx([1 / 8, 4 / 8, 3 / 8], abs=0.05)


def test_early_stopping_restores_the_best_weights():
    # Many epochs on labels that are pure noise leave the last weights clearly the worse
    noisy = np.random.default_rng(0).choice(NAMES, 120)
    settings = {"early_stopping": True, "validation_fraction": 0.3, "augment": True}
    stopped = small(max_iter=50, tol=1e-3, n_iter_no_change=12, **settings).fit(X, noisy)
    best = np.argmin(stopped.validation_loss_curve_) + 1
    assert stopped.converged_ and stopped.best_iter_ == best < stopped.n_iter_ < 50
    shorter = small(max_iter=best, tol=1e-3, **settings)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        shorter.fit(X, noisy)
    assert not shorter.converged_
    assert (shorter.predict_proba(X_new) == stopped.predict_proba(X_new)).all()


def test_a_callback_sees_each_epoch_and_can_stop_the_fit():
    class Watcher(FitCallback):
        def setup(self, estimator, context):
            self.scores = []

        def teardown(self, estimator, context): ...

        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            if context.task_name == "step":
                self.scores.append(fitted_estimator.score(X_new, y_new))
            return len(self.scores) == 2

    watcher = Watcher()
    model = small(max_iter=9).set_callbacks(watcher).fit(X, y)
    assert model.n_iter_ == 2 and not model.converged_
    assert watcher.scores[-1] == model.score(X_new, y_new) > 0.9


def test_progress(capsys, monkeypatch):
    small().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = small(verbose=True, early_stopping=True).fit(X, y)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 3 and f"{model.validation_loss_curve_[-1]:.4f}" in lines[-1]
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    for name in ("TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.setenv(name, "1")
    small().fit(X, y)
    assert "epoch 3" in capsys.readouterr().err


def test_other_numbers_of_rows_compile_nothing(model, compilations):
    model.predict(X)
    with compilations() as found:
        assert cross_val_score(small(alpha=0.2, early_stopping=True), X[:77], y[:77], cv=2).min()
        model.predict(X[:1])
    assert found == []
    with compilations() as found:
        small(width=2, depth=0, augment=False, max_iter=1).fit(X[:, :1, :1], y)
    assert sum("_step" in line for line in found) == 1


def test_saving_and_pickling(model, tmp_path):
    changed = copy.deepcopy(model).set_params(width=99, depth=5)
    steepest.save(changed, tmp_path / "model")
    for other in (steepest.load(tmp_path / "model"), pickle.loads(pickle.dumps(changed))):
        assert (other.predict_proba(X_new) == model.predict_proba(X_new)).all()
    assert {type(array) for array in model.weights_.values()} == {np.ndarray}


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.weights_.popitem(),
        lambda model: model.weights_.update({"anywhere.bias": np.zeros(4)}),
        lambda model: model.weights_["anywhere.bias"].fill(np.nan),
        lambda model: setattr(model, "classes_", NAMES[:2]),
        lambda model: setattr(model, "image_shape_", (9, 7, 0)),
        lambda model: setattr(model, "pixel_spread_", np.zeros(1)),
        lambda model: setattr(model, "_width_and_depth", (8, 10**9)),
        lambda model: setattr(model, "_width_and_depth", (0, 1)),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(model, tmp_path, damage):
    damage(broken := copy.deepcopy(model))
    steepest.save(broken, tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        steepest.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (X.reshape(120, -1), r"\(120, 63\). Use X.reshape"),
        (X[:0], r"shape is \(0, 7, 9\)"),
        (X[:50], "X has 50 rows and y has 120"),
        (X.astype(str), "real numbers"),
        (scipy.sparse.csr_array(X[:, 0]), "sparse"),
        (np.where(np.arange(120)[:, None, None] == 5, np.nan, X), "Image 5 .* NaN"),
        ([X[0], X[1, :4]], r"image 1 has \(4, 9\)"),
        ([[[1, 2], [3]]], "one size"),
        (np.zeros((120, 3, 16, 16)), "channels first"),
    ],
)
def test_bad_images(images, words):
    model = small()
    with pytest.raises(InputError, match=words):
        model.fit(images, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_other_bad_input(model):
    with pytest.raises(InputError, match=r"\(9, 7, 1\), but .* \(7, 9, 1\)"):
        model.predict(X.swapaxes(1, 2))
    with pytest.raises(InputError, match="only one class"):
        small().fit(X, np.zeros(120))
    with pytest.raises(InputError, match="depth must be"):
        small(depth=-1).fit(X, y)
    with pytest.raises(InputError, match="limit is 200,000,000"):
        small(width=10**5).fit(X, y)
    with pytest.raises(InputError, match="learning_rate_init"):
        small(learning_rate_init=1e30, alpha=0).fit(X, y)
