"""The linear estimators behave as scikit-learn expects."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from steepest import (
    GLM,
    BayesianRidge,
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    Ridge,
    load,
    save,
)


@pytest.mark.filterwarnings("ignore::steepest.models.linear.separation.SeparationWarning")
@parametrize_with_checks(
    [
        LinearRegression(),
        Ridge(),
        LogisticRegression(),
        LogisticRegression(l1_ratio=0.5),
        Lasso(0.01),
        ElasticNet(0.01),
        BayesianRidge(),
        GLM(),
        GLM("poisson", alpha=0.1),
        GLM("gamma", alpha=0.1),
        GLM("tweedie", alpha=0.1),
        GLM("negative_binomial", alpha=0.1),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def exact_peer(**settings):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10, **settings)


def test_grid_search_over_a_pipeline_scores_as_the_peer_does():
    X, y = load_wine(return_X_y=True)
    ours, peer = (
        GridSearchCV(
            make_pipeline(StandardScaler(), model),
            {"logisticregression__C": [0.01, 1, 100]},
            scoring="neg_log_loss",
        ).fit(X, y)
        for model in (LogisticRegression(), exact_peer())
    )
    scores = ours.cv_results_["mean_test_score"]
    np.testing.assert_allclose(scores, peer.cv_results_["mean_test_score"], rtol=1e-5)


def test_one_vs_rest_matches_the_peer():
    X, y = load_wine(return_X_y=True)
    ours, peer = (OneVsRestClassifier(m).fit(X, y) for m in (LogisticRegression(), exact_peer()))
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-7)


def test_callbacks_see_each_step(tmp_path, scores_by_step):
    X, y = load_wine(return_X_y=True)
    model = LogisticRegression()
    scores = scores_by_step(model, X, y, "neg_log_loss")
    assert len(scores) == model.n_iter_[0] - 1
    assert scores[-1] > scores[0]
    save(model, tmp_path)
    assert np.array_equal(load(tmp_path).coef_, model.coef_)
