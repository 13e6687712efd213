"""Each conversion in docs/course.md, against the course's formula written out."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal, norm

import steepest

RANDOM = np.random.default_rng(0)
M, LAMBDA = 60, 3.0
X = RANDOM.normal(size=(M, 3)) * [1, 2, 0.5] + 1
DESIGN = np.c_[np.ones(M), X]
NUMBERS = X @ [1, -1, 2] + RANDOM.normal(size=M)
CLASSES = 1 * (NUMBERS + RANDOM.normal(size=M) > 2)
COUNTS = RANDOM.poisson(np.exp(0.3 * X[:, 0]))


def theta_of(model):
    return np.r_[model.intercept_, model.coef_.ravel()]


def gradient(theta, hypothesis, y, penalty=LAMBDA):
    return (DESIGN.T @ (hypothesis(DESIGN @ theta) - y) + penalty * np.r_[0, theta[1:]]) / M


@pytest.mark.parametrize(
    ("model", "hypothesis", "y"),
    [
        (steepest.Ridge(alpha=LAMBDA), np.positive, NUMBERS),
        (steepest.LogisticRegression(C=1 / LAMBDA), expit, CLASSES),
        (steepest.GLM("poisson", alpha=LAMBDA / M), np.exp, COUNTS),
    ],
)
def test_lambda_and_alpha(model, hypothesis, y):
    assert gradient(theta_of(model.fit(X, y)), hypothesis, y) == pytest.approx([0] * 4, abs=1e-5)
    theta = np.zeros(4)
    for _ in range(5):
        theta -= 0.05 * gradient(theta, hypothesis, y)
    model.set_params(solver="gd", learning_rate=0.05, max_iter=5, tol=0).fit(X, y)
    assert theta_of(model) == pytest.approx(theta)
    assert model.history_.parameters[-1] == pytest.approx(theta)


def test_the_history_holds_j():
    def penalty(model):
        return LAMBDA * np.sum(model.coef_**2) / (2 * M)

    ridge = steepest.Ridge(LAMBDA, solver="gd").fit(X, NUMBERS)
    squares = np.mean((ridge.predict(X) - NUMBERS) ** 2) / 2
    assert ridge.history_.cost[-1] == pytest.approx(squares + penalty(ridge))
    logistic = steepest.LogisticRegression(C=1 / LAMBDA, solver="newton").fit(X, CLASSES)
    loss = -np.log(logistic.predict_proba(X)[np.arange(M), CLASSES]).mean()
    assert logistic.history_.cost[-1] == pytest.approx(loss + penalty(logistic))


def test_the_lms_rule():
    rows, theta = np.repeat(X[:1], 4, axis=0), np.zeros(4)  # Alike, so their order cannot matter
    for _ in range(3 * len(rows)):
        theta += 0.01 * (5 - DESIGN[0] @ theta) * DESIGN[0]
    model = steepest.LinearRegression(solver="sgd", learning_rate=0.01, max_iter=3, tol=0)
    assert theta_of(model.fit(rows, [5.0] * 4)) == pytest.approx(theta)


def test_tau():
    weights = np.exp(-np.sum((X - 1) ** 2, axis=1) / (2 * 0.8**2))
    theta = np.linalg.solve(DESIGN.T * weights @ DESIGN, DESIGN.T * weights @ NUMBERS)
    model = steepest.LocallyWeightedRegression(tau=0.8).fit(X, NUMBERS)
    assert model.predict([[1, 1, 1]]) == pytest.approx([theta.sum()])


def test_sigma_and_the_multipliers():
    model = steepest.SVC(C=2, gamma=1 / (2 * 1.5**2)).fit(X, CLASSES)
    kernel = np.exp(-np.sum((X[:, None] - model.support_vectors_) ** 2, axis=2) / (2 * 1.5**2))
    assert model.decision_function(X) == pytest.approx(
        kernel @ model.dual_coef_[0] + model.intercept_, abs=1e-6
    )
    multipliers = model.dual_coef_[0] * (2 * CLASSES[model.support_] - 1)
    assert multipliers.min() > 0 and multipliers.max() == pytest.approx(2)
    line = steepest.SVC(kernel="linear").fit(X, CLASSES)
    assert line.margin_ == pytest.approx(1 / np.linalg.norm(line.coef_))


def test_a_networks_lambda_and_thetas():
    settings = {"activation": "logistic", "standardize": False, "max_iter": 3, "tol": 0}
    model = steepest.MLPClassifier((4,), alpha=LAMBDA, **settings).fit(X, CLASSES)
    first, second = (np.c_[b, w.T] for b, w in zip(model.intercepts_, model.coefs_, strict=True))
    h = expit(np.c_[np.ones(M), expit(DESIGN @ first.T)] @ second[0])
    squares = np.sum(first[:, 1:] ** 2) + np.sum(second[:, 1:] ** 2)
    cost = -np.log(np.where(CLASSES, h, 1 - h)).mean() + LAMBDA * squares / (2 * M)
    assert model.cost(X, CLASSES) == pytest.approx(cost)


def test_gaussian_discriminant_analysis():
    model = steepest.LinearDiscriminantAnalysis().fit(X, CLASSES)
    means = np.array([X[label == CLASSES].mean(axis=0) for label in (0, 1)])
    centred = X - means[CLASSES]
    assert model.priors_[1] == pytest.approx(CLASSES.mean())
    assert model.means_ == pytest.approx(means)
    assert model.covariance_ == pytest.approx(centred.T @ centred / M)


def test_laplace_smoothing():
    words = np.random.default_rng(1).poisson(0.7, (M, 5))
    spam = words[CLASSES == 1]
    present, counted = steepest.BernoulliNB(), steepest.MultinomialNB()
    assert np.exp(present.fit(words, CLASSES).feature_log_prob_[1]) == pytest.approx(
        (np.sum(spam > 0, axis=0) + 1) / (len(spam) + 2)
    )
    assert np.exp(counted.fit(words, CLASSES).feature_log_prob_[1]) == pytest.approx(
        (spam.sum(axis=0) + 1) / (spam.sum() + 5)
    )


def test_the_distortion_and_the_eigenvalues():
    model = steepest.KMeans(3).fit(X)
    distances = np.sum((X - model.cluster_centers_[model.labels_]) ** 2, axis=1)
    assert model.inertia_ / M == pytest.approx(distances.mean())
    U, S, _ = np.linalg.svd(np.cov(X.T, bias=True))
    pca = steepest.PCA(2).fit(X)
    assert pca.explained_variance_ * (M - 1) / M == pytest.approx(S[:2])
    assert abs(pca.components_.T) == pytest.approx(abs(U[:, :2]))


def test_the_factor_model():
    rows = np.c_[X[:, :1] + np.random.default_rng(1).normal(size=(M, 5))]
    model = steepest.FactorAnalysis(1).fit(rows)
    loadings = model.components_.T
    density = multivariate_normal(
        model.mean_, loadings @ loadings.T + np.diag(model.noise_variance_)
    )
    assert model.score(rows) == pytest.approx(density.logpdf(rows).mean())


def test_the_unmixing_matrix():
    rows = np.random.default_rng(1).laplace(size=(500, 2)) @ [[1, 0.5], [0.4, 1]] + 3
    model = steepest.ICA(2).fit(rows)
    assert model.transform(rows) == pytest.approx((rows - model.mean_) @ model.components_.T)
    assert model.components_ @ model.mixing_ == pytest.approx(np.eye(2), abs=1e-9)


def test_epsilon():
    model = steepest.GaussianAnomalyDetector(contamination=0.1).fit(X)
    density = norm(X.mean(axis=0), X.std(axis=0)).pdf(X).prod(axis=1)
    assert model.var_ == pytest.approx(X.var(axis=0))
    assert np.exp(model.score_samples(X)) == pytest.approx(density)
    assert ((model.predict(X) == -1) == (density < model.epsilon_)).all()


def test_a_recommenders_lambda():
    random = np.random.default_rng(1)
    table = 3 + random.normal(size=(30, 2)) @ random.normal(size=(2, 20))
    model = steepest.CollaborativeFilter(n_factors=2, regularization=LAMBDA, max_iter=300, tol=0)
    model.fit(list(np.ndindex(table.shape)), table.ravel())
    theta, x = model.user_factors_, model.item_factors_
    errors = model.mean_ + model.user_biases_[:, None] + model.item_biases_ + theta @ x.T - table
    assert errors @ x == pytest.approx(-LAMBDA * theta, abs=0.01)
    assert errors.T @ theta == pytest.approx(-LAMBDA * x, abs=0.01)


def test_the_lambda_of_softmax():
    y = np.digitize(NUMBERS, [1, 3])
    model = steepest.LogisticRegression(C=1 / LAMBDA).fit(X, y)
    errors = softmax(X @ model.coef_.T + model.intercept_, axis=1) - np.eye(3)[y]
    assert abs(errors.T @ X + LAMBDA * model.coef_).max() / M < 1e-5


def test_the_perceptrons_rule():
    rows, y, theta = DESIGN[:8], np.array([1, 0] * 4), np.zeros(4)
    for x, label in zip(rows, y, strict=True):
        theta += 0.1 * (label - (x @ theta > 0)) * x
    model = steepest.Perceptron(eta0=0.1, standardize=False, shuffle=False)
    assert theta_of(model.partial_fit(rows[:, 1:], y, classes=[0, 1])) == pytest.approx(theta)
