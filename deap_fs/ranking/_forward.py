"""Forward selection under constraints, which every order of columns is built with."""

from collections.abc import Callable

import numpy as np

from deap_fs.data import Dataset
from deap_fs.problem import SearchSpace

Order = Callable[[Dataset, SearchSpace, np.ndarray, np.ndarray, int], list[int]]
"""``order(data, space, pool, rows, max_size)`` returns genes, the most useful first.

The pool holds columns, each of which stands for its gene, sorted by F statistic, best first.
An order may look only at the given rows.
"""

Step = Callable[[list[int], np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the columns chosen so far and the places in the pool that are still open, a step returns
those places, or the promising ones among them, and the loss with each one added."""


def forward(space: SearchSpace, pool: np.ndarray, step: Step, max_size: int) -> list[int]:
    """Keep adding the gene with the lowest loss that the constraints have room for."""
    genes: list[int] = []
    too_large: list[int] = []
    owners = space.gene_of[pool]
    while space.n_selected(genes) < max_size:
        open_places = np.flatnonzero(~np.isin(owners, [*space.columns(genes), *too_large]))
        if not len(open_places):
            break
        places, losses = step(space.columns(genes), open_places)
        for gene in owners[places[np.argsort(losses, kind="stable")]].tolist():
            if space.has_room([*genes, gene]):
                genes.append(gene)
                break
            too_large.append(gene)
    return genes
