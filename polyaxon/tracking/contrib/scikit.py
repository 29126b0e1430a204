"""Logs a fitted scikit-learn estimator's params, scores and predictions."""

from __future__ import annotations

from typing import Any

import numpy
from sklearn import metrics

from .. import get_or_create_run


def log_regressor(regressor: Any, X_test: Any, y_test: Any, nrows: int = 1000, run: Any = None) -> None:
    run, predicted = get_or_create_run(run), regressor.predict(X_test)
    run.log_params(regressor.get_params())
    scores = {"evs": metrics.explained_variance_score, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    if predicted.ndim == 1:
        scores["me"] = metrics.max_error
    run.log_metrics({name: score(y_test, predicted) for name, score in scores.items()})
    _log_predictions(run, y_test, predicted, nrows)


def log_classifier(classifier: Any, X_test: Any, y_test: Any, nrows: int = 1000, run: Any = None) -> None:
    run, predicted = get_or_create_run(run), classifier.predict(X_test)
    run.log_params(classifier.get_params())
    by_class = zip(
        ("precision", "recall", "fbeta_score", "support"), metrics.precision_recall_fscore_support(y_test, predicted)
    )
    scores = {f"{name}_class_{index}_test": value for name, values in by_class for index, value in enumerate(values)}
    scores["accuracy"] = metrics.accuracy_score(y_test, predicted)
    scores["f1"] = metrics.f1_score(y_test, predicted, average="weighted")
    run.log_metrics(scores)
    _log_predictions(run, y_test, predicted, nrows)
    if predicted.ndim == 1 and hasattr(classifier, "predict_proba"):
        run.log_table("test_proba_predictions", classifier.predict_proba(X_test)[:nrows], columns=classifier.classes_)


def _log_predictions(run: Any, expected: Any, predicted: Any, nrows: int) -> None:
    expected, predicted = numpy.asarray(expected)[:nrows], numpy.asarray(predicted)[:nrows]
    columns = {"y_true": expected.ravel(), "y_pred": predicted}
    if predicted.ndim > 1:
        sides = (("test", expected), ("pred", predicted))
        columns = {f"y_{side}_output_{n}": values[:, n] for n in range(predicted.shape[1]) for side, values in sides}
    run.log_table("test_predictions", columns)
