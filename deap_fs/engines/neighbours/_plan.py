"""A plan that sums what the subsets of a batch have in common only once.

Squared distances add up over columns, and the children of one population share most of theirs.
Subsets are merged pairwise into a tree whose nodes are intersections. Walking down from the root
only ever adds columns, so no precision is lost to subtraction.

A tree can't share all that crossover shares, as a child has two parents. So columns that occur in
the same steps form a *bundle*, which is summed once and then added as a whole. Unrelated subsets
have bundles too, within a *stage* of a few steps: n steps sort any number of columns into 2ⁿ kinds.
"""

import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs._runtime.simd import count_ones, lowest_bit

# A step reads the sums in buffer SOURCE, adds the columns terms[START:STOP] and the buffers
# terms[STOP:END], and writes buffer TARGET. That then holds the distances of SUBSET, or -1 for a
# shared part. Buffer 0 is all zeros.
SOURCE, TARGET, START, STOP, END, SUBSET = range(6)
# Storing a shared part costs about as much as adding this many columns.
_WORTH_SHARING = 4
# The lengths of stages that are tried, in steps. Longer ones share more, but have smaller bundles.
_STAGES = 1000, 28, 14, 7
# With fewer columns in use, bundles save too little to be worth compiling and looking for.
_MIN_BUNDLED_COLUMNS = 128


def renumber(members: np.ndarray, n_columns: int) -> np.ndarray:
    """Return the columns in use, and turn the members into positions among them, in place."""
    used = np.empty(min(n_columns, len(members)), np.int64)
    return used[: _renumber(members, np.zeros(n_columns, np.int32), used)]


def make_plan(members: np.ndarray, edges: np.ndarray, n_columns: int, max_bundles: int) -> tuple:
    """Return the steps and their terms, for subsets ``members[edges[i]:edges[i + 1]]``."""
    n_nodes = 2 * (len(edges) - 1)
    # A node is a bit set of columns. The last one stays empty, and stands for buffer 0.
    nodes = np.zeros((n_nodes, (n_columns + 63) // 64), np.int64)
    tree, columns = (
        np.empty((n_nodes, 6), np.int64),
        np.empty(len(members) + _WORTH_SHARING, np.int64),
    )
    overlap, lists = np.empty((n_nodes, n_nodes), np.int64), np.zeros((8, n_nodes), np.int64)
    n_steps, n_terms = _plan_tree(members, edges, nodes, overlap, lists, tree, columns)
    tree, columns = tree[:n_steps], columns[:n_terms]
    if n_columns < _MIN_BUNDLED_COLUMNS or n_terms <= 2 * n_columns:
        return tree, columns
    sizes = np.empty(min(max_bundles, n_columns // 2), np.int64)
    room = np.empty(n_columns, np.int64), np.empty((3, n_terms + 1), np.int64), sizes
    steps = np.empty((n_steps + (n_steps // min(_STAGES) + 1) * len(sizes), 6), np.int64)
    terms = np.empty(n_terms, np.int64)  # Every bundle saves terms.
    n_steps, n_terms = _plan_bundles(tree, columns, room, steps, terms)
    return steps[:n_steps], terms[:n_terms]


@kernel
def _renumber(members: np.ndarray, positions: np.ndarray, used: np.ndarray) -> int:
    for column in members:
        positions[np.uint32(column)] = 1
    n_used = 0
    for column in range(len(positions)):
        if positions[column]:
            positions[column], used[n_used] = n_used, column
            n_used += 1
    for i in range(len(members)):
        members[i] = positions[np.uint32(members[i])]
    return n_used


@kernel
def _plan_tree(
    members: np.ndarray,
    edges: np.ndarray,
    nodes: np.ndarray,
    overlap: np.ndarray,
    lists: np.ndarray,
    steps: np.ndarray,
    columns: np.ndarray,
) -> tuple[int, int]:
    """Write the steps of a walk down the tree and the columns they add, and count both."""
    n_subsets, n_words = len(edges) - 1, nodes.shape[1]
    for subset in range(n_subsets):
        word, bits = 0, 0
        for at in range(edges[subset], edges[subset + 1]):
            column = members[np.uint64(at)]
            if column >> 6 != word:  # A word is gathered in a register, and written once.
                nodes[subset, word] |= bits
                word, bits = column >> 6, 0
            bits |= 1 << (column & 63)
        nodes[subset, word] |= bits
    children, pending = lists[:2], lists[4:]
    _merge(nodes, overlap, children, lists[2], lists[3])

    # A pending entry is a node, the node whose sums it extends, the buffer of those sums, and 1 if
    # it may overwrite that buffer.
    pending[0, 0], pending[1, 0] = 2 * n_subsets - 2, 2 * n_subsets - 1
    n_steps, start, n_pending = 0, 0, 1
    while n_pending:
        n_pending -= 1
        node, base = pending[0, n_pending], pending[1, n_pending]
        buffer, free = pending[2, n_pending], pending[3, n_pending]
        stop = start
        for word in range(n_words):
            bits = nodes[node, word] & ~nodes[base, word]
            while bits:
                columns[stop] = 64 * word + lowest_bit(bits)
                stop += 1
                bits &= bits - 1
        if node < n_subsets or stop - start >= _WORTH_SHARING:
            step, target = steps[n_steps], buffer + 1 - free
            step[SOURCE], step[TARGET], step[SUBSET] = (
                buffer,
                target,
                node if node < n_subsets else -1,
            )
            step[START], step[STOP], step[END] = start, stop, stop
            n_steps, start, base, buffer, free = n_steps + 1, stop, node, target, 1
        if node >= n_subsets:
            # The larger branch goes last and takes over the buffer, so few buffers are needed.
            for side in range(2):
                pending[0, n_pending], pending[1, n_pending] = children[side, node], base
                pending[2, n_pending], pending[3, n_pending] = buffer, free * (1 - side)
                n_pending += 1
    return n_steps, start


@helper
def _merge(
    nodes: np.ndarray,
    overlap: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
    roots: np.ndarray,
) -> None:
    """Keep merging the two trees that share most; note each node's larger and smaller child."""
    n_subsets = len(nodes) // 2
    n_roots = 0
    for node in range(2 * n_subsets - 1):
        leaves[node] = 1
        if node >= n_subsets:
            most, late, early = -1, 0, 0
            for i in range(n_roots):
                for j in range(i):
                    if overlap[roots[i], roots[j]] > most:
                        most, late, early = overlap[roots[i], roots[j]], i, j
            large, small = roots[late], roots[early]
            if leaves[large] < leaves[small]:
                large, small = small, large
            children[0, node], children[1, node] = large, small
            leaves[node] = leaves[large] + leaves[small]
            for word in range(nodes.shape[1]):
                nodes[node, word] = nodes[large, word] & nodes[small, word]
            roots[late] = roots[n_roots - 1]
            roots[early] = roots[n_roots - 2]
            n_roots -= 2
        for i in range(n_roots):
            other, common = roots[i], 0
            for word in range(nodes.shape[1]):
                common += count_ones(nodes[node, word] & nodes[other, word])
            overlap[node, other] = overlap[other, node] = common
        roots[n_roots] = node
        n_roots += 1


@kernel
def _plan_bundles(
    tree: np.ndarray, columns: np.ndarray, room: tuple, steps: np.ndarray, terms: np.ndarray
) -> tuple[int, int]:
    """Copy the tree, each stage after the steps that sum its bundles. Count steps and terms."""
    bundle_of, _, sizes = room
    n_columns, length, most_saved, first_buffer = len(bundle_of), len(tree), 0, 0
    for tried in _STAGES:
        saved = 0
        # Each column is added at least once, so little may be left to save.
        for first in range(0, len(tree) if len(columns) - most_saved > 2 * n_columns else 0, tried):
            saved += _find_bundles(tree[first : first + tried], columns, room)[1]
        if saved > most_saved:
            length, most_saved = tried, saved
    for step in tree:
        first_buffer = max(first_buffer, step[TARGET] + 1)
    n_steps = end = 0
    for first in range(0, len(tree), length):
        stage = tree[first : first + length]
        n_bundles, _ = _find_bundles(stage, columns, room)
        bundles = steps[n_steps:]
        for i in range(n_bundles):
            step = bundles[i]
            step[SOURCE] = 0
            step[TARGET], step[START], step[STOP], step[SUBSET] = first_buffer + i, end, end, -1
            end = step[END] = end + sizes[i]
        for column in range(n_columns):
            if bundle_of[column] >= 0:
                terms[bundles[bundle_of[column], STOP]] = column
                bundles[bundle_of[column], STOP] += 1
        n_steps += n_bundles
        for old in stage:
            step, own = steps[n_steps], columns[old[START] : old[STOP]]
            step[SOURCE], step[TARGET], step[SUBSET] = old[SOURCE], old[TARGET], old[SUBSET]
            step[START] = end
            for column in own:
                if bundle_of[column] < 0:
                    terms[end] = column
                    end += 1
            step[STOP] = end
            for column in own:  # A bundle's first column stands for it.
                if bundle_of[column] >= 0 and column == terms[bundles[bundle_of[column], START]]:
                    terms[end] = first_buffer + bundle_of[column]
                    end += 1
            step[END], n_steps = end, n_steps + 1
    return n_steps, end


@helper
def _find_bundles(stage: np.ndarray, columns: np.ndarray, room: tuple) -> tuple[int, int]:
    """Write each column's bundle or -1, and the bundles' sizes. Count them and the terms saved."""
    labels, by_label, sizes = room
    successors, uses, counts = by_label[0], by_label[1], by_label[2]
    # Columns keep one label for as long as they occur in the same steps.
    for column in range(len(labels)):
        labels[column] = 0
    n_labels, successors[0], uses[0] = 1, 0, 0
    for step in stage:
        first_new = n_labels
        for column in columns[step[START] : step[STOP]]:
            label = labels[column]
            if successors[label] < first_new:
                successors[label], successors[n_labels], uses[n_labels] = (
                    n_labels,
                    0,
                    uses[label] + 1,
                )
                n_labels += 1
            labels[column] = successors[label]
    for label in range(n_labels):
        counts[label] = 0
    for label in labels:
        counts[label] += 1
    numbers, n_bundles, total = successors, 0, 0
    for label in range(n_labels):
        saved = counts[label] * (uses[label] - 1) - _WORTH_SHARING * (uses[label] + 1)
        numbers[label] = n_bundles if saved > 0 and n_bundles < len(sizes) else -1
        if numbers[label] >= 0:
            sizes[n_bundles], n_bundles, total = counts[label], n_bundles + 1, total + saved
    for column in range(len(labels)):
        labels[column] = numbers[labels[column]]
    return n_bundles, total
