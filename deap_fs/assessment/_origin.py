"""What a reader needs to repeat an assessment: its arguments and the versions of the software."""

import copy
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from deap_fs.assessment._model import OuterModels
from deap_fs.assessment._selectors import AnySelector, FixedColumns
from deap_fs.preparation import final_model, preparation_in_words
from deap_fs.selector import ParetoFeatureSelector, Provenance, method_in_words, pick_on

_ALWAYS_NAMED = "deap_fs", "sklearn", "numpy", "scipy"
_SPELLINGS = {"deap_fs": "deap-fs", "sklearn": "scikit-learn", "numpy": "NumPy", "scipy": "SciPy"}


class Origin(NamedTuple):
    """How an assessment came about. It is noted when `assess` runs, as a page may come later."""

    settings: dict[str, str]
    """The selector, the rivals and the other arguments that were given, as they print."""
    versions: dict[str, str]
    """Those of Python, of this library and of the libraries that the estimators are from."""
    method: tuple[str, ...]
    """Sentences on how the selector and the model work with their settings."""
    rivals: dict[str, str]
    """What each rival is, in a few words."""
    has_default_folds: bool
    """Whether the outer folds were drawn by this version's rules for a number as ``cv``."""
    chooses_model: bool
    """Whether each fold chose among the default models."""
    is_time_limited: bool
    provenance: Provenance | None = None
    """What identifies the selection on all rows, if the selector is a `ParetoFeatureSelector`."""
    model: str | None = None
    """The model that goes with the `pick`, which the folds need not have chosen too."""

    @property
    def pick(self) -> tuple[str, ...]:
        """The selector's features, if it was passed fitted on these data with these settings."""
        return self.provenance.names if self.provenance else ()


def origin_of(
    models: OuterModels,
    arguments: Mapping[str, Any],
    selectors: Mapping[str | None, Any],
    has_default_folds: bool,
) -> Origin:
    """Describe the arguments of `assess`. ``selectors`` has the rivals, and its own under None."""
    data = models.data
    given = {name: value for name, value in arguments.items() if value is not None}
    parts = list(given.values())
    for each in given.values():
        parts += each.get_params().values() if hasattr(each, "get_params") else ()
    libraries = (type(part).__module__.partition(".")[0] for part in parts if hasattr(part, "fit"))
    versions = {"Python": platform.python_version()}
    for name in *_ALWAYS_NAMED, *libraries:
        if version := getattr(sys.modules.get(name), "__version__", None):
            versions[_SPELLINGS.get(name, name)] = str(version)
    settings = {name: _printed(value) for name, value in given.items()}
    core = selectors[None].core if isinstance(selectors[None], AnySelector) else given["selector"]
    is_ours = isinstance(core, ParetoFeatureSelector)
    is_alone = is_ours and core is given["selector"]
    method = method_in_words(core, data) if is_ours else [f"It was set up as {_printed(core)}."]
    return Origin(
        settings,
        versions,
        (*method, *_model_in_words(models)),
        {name: _kind(each) for name, each in selectors.items() if name is not None},
        has_default_folds,
        is_alone and core.estimator is None and "estimator" not in given,
        "max_time" in given or (is_ours and core.max_time is not None),
        *(pick_on(core, data) if is_alone else ()),
    )


def _model_in_words(models: OuterModels) -> Iterator[str]:
    if not models.are_chosen_by_folds:
        yield f"The model was set up as {_printed(final_model(models.settings.estimator))}."
        if clauses := preparation_in_words(models.usual.problem.estimator, models.data.table):
            yield f"Before each fit, {'; '.join(clauses)}."


def _kind(rival: Any) -> str:
    if isinstance(rival, FixedColumns):
        return f"the fixed list {', '.join(map(str, rival.keys))}"
    if not isinstance(rival, AnySelector):
        return type(rival).__name__
    if rival.final_model is None:
        return rival.name
    return f"{rival.name}, scored with {type(rival.final_model).__name__}"


def _printed(value: Any) -> str:
    if isinstance(value, ParetoFeatureSelector):  # A path on the user's disk is not for readers.
        value = copy.copy(value).set_params(checkpoint=None)
    elif hasattr(value, "__iter__") and not (isinstance(value, str) or hasattr(value, "fit")):
        return "given row by row"
    return re.sub(r"\s+", " ", re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)))
