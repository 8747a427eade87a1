"""Raw frames: the cost of preparation, the pick in pandas and polars, and memory."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import Options, duration, in_new_process, table, timed
from benchmarks.tables import TABLES, load_table
from deap_fs import FeatureSelectionProblem, ParetoFeatureSelector, tabular

_WITH_TEXT = ("ad_data", "attrition", "churn", "credit", "lending_club", "ames", "hotel")


def run(options: Options) -> None:
    def wanted(*names: str) -> list[str]:
        return [name for name in names if name in (options.sets or names)][: options.quick or None]

    _per_subset(options, wanted("ames", "hotel"))
    _against_dummies(wanted(*_WITH_TEXT))
    _pandas_and_polars(wanted(*TABLES))
    if wanted("ames"):
        _twelve_of_ames(1 if options.quick else 5)
    _value_per_row(2000 if options.quick else 100_000)


def _per_subset(options: Options, names: list[str]) -> None:
    title = "Ridge behind an imputing, one-hot ColumnTransformer, a quarter of the columns"
    row = table(title, "Data", "Dummies", "Set-up", "Ours", "`cross_val_score`", "Ratio", "Gap")
    cv, n_subsets = KFold(3, shuffle=True, random_state=0), 20 if options.quick else 500
    for name in names:
        X, y = load_table(name)
        rng = np.random.default_rng(1)
        masks = [rng.permutation(X.shape[1]) < X.shape[1] // 4 for _ in range(n_subsets)]
        for kind in "dense", "sparse":
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=kind == "sparse")
            text = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
            numbers = make_pipeline(SimpleImputer(), StandardScaler())
            steps = make_column_transformer(
                (numbers, make_column_selector(dtype_include="number")),
                (text, make_column_selector(dtype_exclude="number")),
            )
            model = make_pipeline(steps, Ridge())
            build = partial(FeatureSelectionProblem, X, y, model, cv=cv, n_jobs=1)
            build().evaluate_batch(masks[:10])  # This loads the kernels.
            setup, problem = timed(build)
            setup += timed(partial(problem.fold_errors, masks[:10]))[0]
            seconds, errors = timed(partial(problem.fold_errors, masks))
            runs = [
                timed(partial(cross_val_score, model, X.loc[:, m], y, cv=cv)) for m in masks[:10]
            ]
            ours, theirs = seconds / n_subsets, float(np.mean([each for each, _ in runs]))
            gap = np.abs(1 - errors[:10] - [scores for _, scores in runs]).max()
            ratio = options.ratio(
                f"Ridge, {kind} dummies, {name}", ours, {"cross_val_score": theirs}
            )
            row(name, kind, *map(duration, (setup, ours, theirs)), ratio, f"{gap:.0e}")


def _fit(X: Any, y: Any, model: Any = None, **options: Any) -> ParetoFeatureSelector:
    return ParetoFeatureSelector(model, random_state=0, progress=False, **options).fit(X, y)


def _against_dummies(names: list[str]) -> None:
    row = table("The default selector's fit", "Data", "Raw frame", "Ready-made dummies", "Share")
    for name in names:
        X, y = load_table(name)
        dummies = pd.get_dummies(X, dtype=float)
        _fit(X[:300], y[:300], max_evals=60)  # This loads the kernels.
        raw, ready = (timed(partial(_fit, t, y))[0] for t in (X, dummies.fillna(dummies.mean())))
        row(name, duration(raw), duration(ready), f"{raw / ready:.2f}")


def _pandas_and_polars(names: list[str]) -> None:
    row = table("The default pick", "Data", "Columns", "Picked", "Time", "The same in polars")
    for name in names:
        X, y = load_table(name)
        seconds, selector = timed(partial(_fit, X, y))
        is_same = _fit(pl.from_pandas(X), pl.from_pandas(y)).picked_.names == selector.picked_.names
        row(name, X.shape[1], selector.picked_.size, duration(seconds), "yes" if is_same else "NO")


def _twelve_of_ames(n_splits: int) -> None:
    title = "Ames, `tabular(Ridge())`, `max_features=12`: held-out RMSE of log price"
    row = table(title, "Split", "Picked", "The pick", "All 73 columns")
    model, results = tabular(Ridge()), []
    for seed in range(n_splits):
        X, X_test, y, y_test = train_test_split(*load_table("ames"), random_state=seed)
        picked = _fit(X, y, model, max_features=12).get_feature_names_out()
        predictions = (model.fit(X[c], y).predict(X_test[c]) for c in (picked, X.columns))
        results.append([root_mean_squared_error(y_test, each) for each in predictions])
        row(seed, len(picked), *(f"{error:.4f}" for error in results[-1]))
    row("mean", "", *(f"{error:.4f}" for error in np.mean(results, axis=0)))


def _value_per_row(n_rows: int) -> None:
    row = table(f"A text column with a value per row, {n_rows:,} rows", "Time", "Peak", "Pick")
    seconds, megabytes, printed = in_new_process(f"""
        import numpy as np, pandas as pd, deap_fs
        from sklearn.linear_model import Ridge
        rng = np.random.default_rng(0)
        X = pd.DataFrame(rng.normal(size=({n_rows}, 10))).add_prefix("x")
        X["remark"] = ["".join(w) for w in rng.choice(list("ghijklmnopqrstuvwxyz"), ({n_rows}, 12))]
        y = X["x3"] + X["x8"] + rng.normal(size={n_rows})
        selector = deap_fs.ParetoFeatureSelector(deap_fs.tabular(Ridge()), random_state=0)
        print(*selector.fit(X, y).picked_.names)
    """)
    row(duration(seconds), f"{megabytes:.0f} MB", printed)
