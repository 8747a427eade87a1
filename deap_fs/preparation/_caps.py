"""Settings that can't exceed the number of columns, lowered for a subset that has fewer.

The cap is set just before a fit, as only the rows show how many columns an encoder makes.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from deap_fs._runtime.relay import recorded
from deap_fs.data import column_labels, is_frame, take_columns
from deap_fs.preparation._estimators import GRIDS, WITHOUT_X, seeded
from deap_fs.preparation._setting_formats import positions

# These may be bounded by the columns. A trial tells: `n_components` is for PCA, not for Nystroem.
_COUNTS = (
    *("k", "max_features", "n_clusters", "n_components"),
    *("n_features_to_select", "n_nonzero_coefs"),
)
# A distribution to be capped becomes a list of its values at these quantiles.
_QUANTILES = np.arange(0.005, 1, 0.01)


class Caps:
    """Lowers the counts in copies of an estimator to what the columns of a fit allow."""

    def __init__(self, estimator: Any) -> None:
        self._works: dict[tuple[type, str, int, int], bool] = {}
        self._is_needed = _has_counts(estimator) or bool(_searches(estimator))

    def apply(self, model: Any, X: Any, y: Any) -> Any:
        """Cap an unfitted model in place for a fit on X and y, and return it."""
        if self._is_needed:
            # If a step fails here, the fit itself raises the error.
            with suppress(Exception), recorded():
                self._cap_parts(model, X, y)
                for path, search, setting in _searches(model):
                    given, grids = _input(model, path, X, y), getattr(search, setting)
                    grids = [grids] if isinstance(grids, Mapping) else grids
                    capped = [self._grid(search, grid, given, y) for grid in grids]
                    search.set_params(**{setting: capped})
        return model

    def _cap_parts(self, model: Any, X: Any, y: Any) -> Any:
        for path, part, name, value in _counts(model):
            if (spare := self._spare(part, name)) is None:
                continue
            width = _input(model, path, X, y).shape[1]
            part.set_params(**{name: min(value, max(1, width - spare))})
            is_step = path and hasattr(part, "transform") and not hasattr(part, "predict")
            if width == 1 and is_step and not self._fits(part, name, 1, 1):
                model.set_params(**{"__".join(path): "passthrough"})  # Nothing is left to reduce.
        return model

    def _grid(self, search: Any, grid: Mapping[str, Any], X: Any, y: Any) -> dict[str, Any]:
        model, capped = search.estimator, dict(grid)
        for key, values in grid.items():
            *path, name = key.split("__")
            if isinstance(values, list | tuple) and any(map(_has_counts, values)):
                given = _input(model, [*path, name], X, y)
                capped[key] = [self._cap_parts(clone(v, safe=False), given, y) for v in values]
            elif name in _COUNTS:
                # The grid may itself choose the part that the setting belongs to.
                owner = "__".join(path)
                owners = grid.get(owner, [model.get_params().get(owner, model)])
                if spares := [s for o in owners if (s := self._spare(o, name)) is not None]:
                    most = max(1, _input(model, path, X, y).shape[1] - max(spares))
                    capped[key] = _capped(values, most, hasattr(search, "param_grid"))
        return capped

    def _spare(self, part: Any, name: str) -> int | None:
        """Return by how much a count must stay below the number of columns, if it is bounded."""
        if self._fits(part, name, 4, 3):
            return None
        return next((spare for spare in (0, 1) if self._fits(part, name, 3 - spare, 3)), None)

    def _fits(self, part: Any, name: str, value: int, n_columns: int) -> bool:
        """Say whether a part takes a count on a made-up table, with no warning that names it."""
        if (key := (type(part), name, value, n_columns)) not in self._works:
            X, y = np.random.default_rng(0).uniform(size=(40, n_columns)), np.arange(40) % 5
            works = False
            with recorded() as log, suppress(Exception):
                trial = seeded(clone(part)).set_params(**{name: value})
                for _, inner, other, _ in _counts(trial):
                    inner.set_params(**{other: value if (inner, other) == (trial, name) else 1})
                trial.fit(X, y)
                works = True
            is_named = any(f"{name}=" in str(warning) for warning, *_ in log.values())
            self._works[key] = works and not is_named
        return self._works[key]


def _parts(model: Any) -> Iterator[tuple[list[str], Any]]:
    """Yield each part that gets columns of X with its path, earlier steps first."""
    if hasattr(model, "get_params") and not isinstance(model, type):
        yield [], model
        for key, part in model.get_params().items():
            is_part = hasattr(part, "get_params") and hasattr(part, "fit")
            if is_part and not isinstance(part, type):
                path = key.split("__")
                # A step may have any name, but these settings of a wrapper never get X.
                if not any(_lacks_X(model, path[: at + 1]) for at in range(len(path))):
                    yield path, part


def _lacks_X(model: Any, path: list[str]) -> bool:
    if path[-1] not in WITHOUT_X:
        return False
    return path[-1] in model.get_params().get("__".join(path[:-1]), model).get_params(deep=False)


def _counts(model: Any) -> Iterator[tuple[list[str], Any, str, int]]:
    for path, part in _parts(model):
        for name, value in part.get_params(deep=False).items():
            if name in _COUNTS and isinstance(value, Integral):
                yield path, part, name, int(value)


def _has_counts(model: Any) -> bool:
    return any(_counts(model))


def _searches(model: Any) -> list[tuple[list[str], Any, str]]:
    return [(*each, name) for each in _parts(model) for name in GRIDS if hasattr(each[1], name)]


def _input(model: Any, path: list[str], X: Any, y: Any) -> Any:
    """Return the table that the part at the end of a path would be fitted on."""
    for name in path:
        if isinstance(model, Pipeline):
            if place := list(model.named_steps).index(name):
                X = seeded(clone(model[:place])).fit_transform(X, y)
        elif isinstance(model, ColumnTransformer):
            given = next((columns for own, _, columns in model.transformers if own == name), None)
            if given is not None:
                names = column_labels(X) if is_frame(X) else [""] * X.shape[1]
                X = take_columns(X, positions(given(X) if callable(given) else given, names))
        model = model.get_params()[name]
    return X


def _capped(values: Any, most: int, drops_repeats: bool) -> Any:
    """Cap the whole numbers among a setting's values. Repeats keep a random search's odds."""
    if hasattr(values, "pmf") and values.support()[1] > most:
        values = values.ppf(_QUANTILES).astype(int).tolist()
    if not np.iterable(values):
        return values
    capped = [min(value, most) if isinstance(value, Integral) else value for value in values]
    # To a dict, the count 1 and the share 1.0 would be the same key.
    return list({(type(v) is float, v): v for v in capped}.values()) if drops_repeats else capped
