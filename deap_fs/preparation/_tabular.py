"""One line that lets any model take any table."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from deap_fs.data import Table
from deap_fs.preparation._encoder import TableEncoder
from deap_fs.preparation._estimators import check_estimator, is_made_of_trees
from deap_fs.preparation._needs import refuses_negatives, takes_missing, unwrapped


def tabular(estimator: Any) -> Pipeline:
    """Put a model behind the preparation that it needs to take a table as it comes.

    Each column is prepared alone, from the training rows only:

    - Numbers, booleans and dates are standardised, unless the model is made of trees.
    - A missing number is replaced by the mean and flagged in a column of its own, unless the model
      takes missing values.
    - Text and categories become dummies, in which a missing value is one more category. A column
      with many categories is target encoded instead, so the table stays narrow. Survival
      records have no mean, so there the most frequent categories get the dummies.
    - A sparse matrix is imputed and scaled, but neither centred nor flagged.

    What the model needs is seen through Pipelines and wrappers such as ``GridSearchCV``. If any
    part takes no negative values, such as ``SelectKBest(chi2)``, all outputs lie from 0 to 1.

    The encoder is the step ``tableencoder``. Its ``max_dummies`` is the number of categories up to
    which it makes dummies. Its ``max_bins`` bins the outputs, which spares ``HistGradientBoosting``
    its slow binning with weights. A dummy is named by its column and its label, with underscores
    for the characters that LightGBM or XGBoost refuse.

    Parameters
    ----------
    estimator : scikit-learn estimator

    Returns
    -------
    Pipeline
        Its steps are named as by ``make_pipeline``, and the last one is ``estimator``.

    References
    ----------
    D. Micci-Barreca (2001), A preprocessing scheme for high-cardinality categorical attributes in
    classification and prediction problems.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = [["red", 1.0], ["blue", None], ["red", 2.0], ["green", 8.0], ["blue", 9.0]]
    >>> model = tabular(LogisticRegression()).fit(X, ["no", "yes", "no", "yes", "yes"])
    >>> model.predict([["red", 1.5], ["pink", 9.5]]).tolist()
    ['no', 'yes']
    """
    check_estimator(estimator)
    non_negative = refuses_negatives(estimator)
    encoder = TableEncoder(
        impute=not takes_missing(estimator),
        scale=not (non_negative or all(map(is_made_of_trees, unwrapped(estimator)))),
        classification=hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator),
    )
    return make_pipeline(encoder, *[MinMaxScaler(clip=True)] * non_negative, estimator)


def is_tabular(estimator: Any) -> bool:
    """Say whether an estimator starts with the preparation of `tabular`."""
    return type(estimator) is Pipeline and type(estimator[0]) is TableEncoder


def preparation_in_words(estimator: Any, table: Table) -> list[str]:
    """Return what `tabular` does to this table in front of a model, as clauses for a paper."""
    if not is_tabular(estimator):
        return []
    encoder = estimator[0]
    has_gaps = (table.missing & ~table.categorical).any()
    clauses = {
        "numbers were standardised": encoder.scale and not table.is_sparse,
        "missing numbers were replaced by the mean": encoder.impute and has_gaps,
        f"categories were one-hot encoded, or more compactly past {encoder.max_dummies} levels": (
            table.categorical.any()
        ),
    }
    return [clause for clause, applies in clauses.items() if applies]
