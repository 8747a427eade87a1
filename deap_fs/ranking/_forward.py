"""Forward selection under constraints."""

from collections.abc import Callable

import numpy as np

from deap_fs.ranking._sample import Sample, Subsets

Step = Callable[[list[int], np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the columns chosen so far and the places in the pool that are still open, a step returns
those places, or the promising ones among them, and the loss with each one added."""


def forward(sample: Sample, pool: np.ndarray, step: Step) -> Subsets:
    """Keep adding the group with the lowest loss that the constraints have room for."""
    groups: list[int] = []
    too_large: list[int] = []
    space = sample.space
    owners = space.group_of[pool]
    while space.n_selected(groups) < sample.max_size:
        open_places = np.flatnonzero(~np.isin(owners, [*space.columns(groups), *too_large]))
        if not len(open_places):
            break
        places, losses = step(space.columns(groups), open_places)
        for group in owners[places[np.argsort(losses, kind="stable")]].tolist():
            if space.has_room([*groups, group]):
                groups.append(group)
                break
            too_large.append(group)
    return sample.prefixes(groups)
