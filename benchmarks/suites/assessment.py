"""What `assess` costs beside its selector fits, and the time from a raw table to the page."""

import tempfile
from functools import partial
from pathlib import Path
from time import process_time

from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge

import deap_fs
from benchmarks.harness import Options, duration, table, timed
from benchmarks.tables import load_table

LOGISTIC = {
    "estimator": deap_fs.tabular(LogisticRegression()),
    "scoring": "roc_auc",
    "max_features": 10,
}
SETTINGS = {
    "ad_data": LOGISTIC,
    "attrition": LOGISTIC,
    "meats": {"estimator": deap_fs.tabular(Ridge())},
    "chem_yield": {},
}


def _cpu_time(work):
    start = process_time()
    value = work()
    return process_time() - start, value


def _fit_folds(selector, X, y, folds):
    for seed, (train, _) in enumerate(folds):
        clone(selector).set_params(random_state=seed).fit(X.iloc[train], y.iloc[train])


def _whole_job(X, y, step: float, folder: str) -> None:
    selector = deap_fs.ParetoFeatureSelector(**LOGISTIC, random_state=0).fit(X, y)
    selector.alternatives(X, y)
    selector.final_model(X, y)
    rivals = {"RFE": RFE(LogisticRegression(), n_features_to_select=10, step=step)}
    deap_fs.assess(selector, X, y, rivals=rivals).to_html(Path(folder, "report.html"))


def run(options: Options) -> None:
    row = table("assess beside its five fits, in CPU time", "Table", "Fits", "assess", "Ratio")
    for name, settings in list(SETTINGS.items())[: 1 if options.quick else None]:
        if options.sets and name not in options.sets:
            continue
        X, y = load_table(name)
        selector = deap_fs.ParetoFeatureSelector(**settings, random_state=0, n_jobs=1)
        deap_fs.assess(selector, X, y, cv=2)  # It loads the kernels.
        whole, report = _cpu_time(partial(deap_fs.assess, selector, X, y))
        fits, _ = _cpu_time(partial(_fit_folds, selector, X, y, report.folds))
        row(name, duration(fits), duration(whole), f"{whole / fits:.2f}")

    row = table("From fit to the page on ad_data, with an RFE rival", "RFE drops", "Time", "CPU")
    X, y = load_table("ad_data")
    with tempfile.TemporaryDirectory() as folder:
        _whole_job(X, y, 0.5, folder)
        steps = ("a tenth of the columns", 0.1), ("one column", 1)
        for label, step in steps[: 1 if options.quick else None]:
            cpu, (wall, _) = _cpu_time(partial(timed, partial(_whole_job, X, y, step, folder)))
            row(f"{label} at a step", duration(wall), duration(cpu))
