"""A plan that sums what the subsets of a batch have in common only once.

Squared distances add up over columns, and the children of one population share most of theirs.
Subsets are merged pairwise into a tree whose nodes are intersections. Walking down from the root
only ever adds columns, so no precision is lost to subtraction.

A tree can't share all that crossover shares, as a child has two parents. So columns that occur in
the same steps form a *bundle*, which is summed once and then added as a whole. Unrelated subsets
have bundles too, within a *stage* of a few steps: n steps sort any number of columns into 2ⁿ kinds.
"""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs._runtime.simd import count_ones

# A step reads the sums in buffer SOURCE, adds the columns terms[START:STOP] and the buffers
# terms[STOP:END], and writes buffer TARGET. That then holds the distances of SUBSET, or -1 for a
# shared part. Buffer 0 is all zeros.
SOURCE, TARGET, START, STOP, END, SUBSET = range(6)
# Storing a shared part costs about as much as adding this many columns.
_WORTH_SHARING = 4
# The lengths of stages that are tried, in steps. Longer ones share more, but have smaller bundles.
_STAGES = 1000, 28, 14, 7


@kernel
def renumber(members: np.ndarray, n_columns: int) -> np.ndarray:
    """Return the columns in use, and turn the members into positions among them, in place."""
    positions = np.zeros(n_columns, np.int32)
    for column in members:
        positions[np.uint32(column)] = 1
    used, n_used = np.empty(min(n_columns, len(members)), np.int64), 0
    for column in range(n_columns):
        if positions[column]:
            positions[column], used[n_used] = n_used, column
            n_used += 1
    for i in range(len(members)):
        members[i] = positions[np.uint32(members[i])]
    return used[:n_used]


@kernel
def make_plan(members: np.ndarray, edges: np.ndarray, n_columns: int, max_bundles: int) -> tuple:
    """Return the steps and their terms, for subsets ``members[edges[i]:edges[i + 1]]``."""
    n_subsets, n_words = len(edges) - 1, (n_columns + 63) // 64
    nodes = np.zeros((2 * n_subsets, n_words), np.int64)  # The last is empty, for buffer 0.
    for subset in range(n_subsets):
        word, bits = 0, 0
        for column in members[edges[subset] : edges[subset + 1]]:
            if column >> 6 != word:  # A word is gathered in a register, and written once.
                nodes[subset, word] |= bits
                word, bits = column >> 6, 0
            bits |= 1 << (column & 63)
        nodes[subset, word] |= bits
    children = _merge(nodes, n_subsets)

    steps = np.zeros((2 * n_subsets, 6), np.int64)
    columns = np.empty(len(members) + _WORTH_SHARING, np.int64)
    n_steps = start = 0
    # An entry is a node, the node whose sums it extends, their buffer, and if it may reuse that.
    pending = np.zeros((2 * n_subsets, 4), np.int64)
    pending[0, 0], pending[0, 1] = 2 * n_subsets - 2, 2 * n_subsets - 1
    n_pending = 1
    while n_pending:
        n_pending -= 1
        node, base = pending[n_pending, 0], pending[n_pending, 1]
        buffer, free = pending[n_pending, 2], pending[n_pending, 3]
        stop = start
        for word in range(n_words):
            bits = nodes[node, word] & ~nodes[base, word]
            while bits:
                columns[stop] = 64 * word + count_ones(~bits & (bits - 1))
                stop += 1
                bits &= bits - 1
        if node < n_subsets or stop - start >= _WORTH_SHARING:
            step = steps[n_steps]
            step[SOURCE], step[TARGET] = buffer, buffer + 1 - free
            step[START], step[STOP], step[SUBSET] = start, stop, node if node < n_subsets else -1
            n_steps, start, base, buffer, free = n_steps + 1, stop, node, step[TARGET], 1
        if node >= n_subsets:
            # The larger branch goes last and takes over the buffer, so few buffers are needed.
            for side in range(2):
                entry = pending[n_pending + side]
                entry[0], entry[1] = children[node, side], base
                entry[2], entry[3] = buffer, free * (1 - side)
            n_pending += 2
    return _bundled(steps[:n_steps], columns[:start], n_columns, min(max_bundles, n_columns // 2))


@kernel
def _merge(nodes: np.ndarray, n_subsets: int) -> np.ndarray:
    """Keep merging the two trees that share most; return each node's larger and smaller child."""
    children = np.zeros((2 * n_subsets, 2), np.int64)
    overlap = np.zeros((2 * n_subsets, 2 * n_subsets), np.int64)
    leaves = np.zeros(2 * n_subsets, np.int64)
    roots = np.zeros(n_subsets, np.int64)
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
            children[node, 0], children[node, 1] = large, small
            leaves[node] = leaves[large] + leaves[small]
            for word in range(nodes.shape[1]):
                nodes[node, word] = nodes[large, word] & nodes[small, word]
            roots[late] = roots[n_roots - 1]
            roots[early] = roots[n_roots - 2]
            n_roots -= 2
        for other in roots[:n_roots]:
            common = 0
            for word in range(nodes.shape[1]):
                common += count_ones(nodes[node, word] & nodes[other, word])
            overlap[node, other] = overlap[other, node] = common
        roots[n_roots] = node
        n_roots += 1
    return children


@kernel
def _bundled(tree: np.ndarray, columns: np.ndarray, n_columns: int, limit: int) -> tuple:
    """Return the steps of the tree, each stage after the steps that sum its bundles."""
    length, most_saved, first_buffer = len(tree), 0, 0
    for tried in _STAGES:
        saved = 0
        # Each column is added at least once, so little may be left to save.
        for first in range(0, len(tree) if len(columns) - most_saved > 2 * n_columns else 0, tried):
            saved += _find_bundles(tree[first : first + tried], columns, n_columns, limit)[2]
        if saved > most_saved:
            length, most_saved = tried, saved
    for step in tree:
        first_buffer = max(first_buffer, step[TARGET] + 1)
    steps = np.zeros((len(tree) + (len(tree) // length + 1) * limit, 6), np.int64)
    terms = np.empty(len(columns), np.int64)  # Every bundle saves terms.
    n_steps = end = 0
    for first in range(0, len(tree), length):
        stage = tree[first : first + length]
        bundle_of, sizes, _ = _find_bundles(stage, columns, n_columns, limit)
        bundles = steps[n_steps:]
        for i in range(len(sizes)):
            step = bundles[i]
            step[TARGET], step[START], step[STOP], step[SUBSET] = first_buffer + i, end, end, -1
            end = step[END] = end + sizes[i]
        for column in range(n_columns):
            if bundle_of[column] >= 0:
                terms[bundles[bundle_of[column], STOP]] = column
                bundles[bundle_of[column], STOP] += 1
        n_steps += len(sizes)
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
    return steps[:n_steps], terms[:end]


@kernel
def _find_bundles(stage: np.ndarray, columns: np.ndarray, n_columns: int, limit: int) -> tuple:
    """Return each column's bundle or -1, the sizes of the bundles, and the columns they save."""
    # Columns keep one label for as long as they occur in the same steps.
    labels, n_labels = np.zeros(n_columns, np.int64), 1
    room = stage[-1, STOP] - stage[0, START] + 1
    successors, uses = np.zeros(room, np.int64), np.zeros(room, np.int64)
    for step in stage:
        first_new = n_labels
        for column in columns[step[START] : step[STOP]]:
            label = int(labels[column])
            if successors[label] < first_new:
                successors[label], uses[n_labels] = n_labels, uses[label] + 1
                n_labels += 1
            labels[column] = successors[label]
    counts, numbers = np.zeros(n_labels, np.int64), np.zeros(n_labels, np.int64)
    for column in range(n_columns):
        counts[labels[column]] += 1
    sizes, n_bundles, total = np.zeros(limit, np.int64), 0, 0
    for label in range(n_labels):
        saved = counts[label] * (uses[label] - 1) - _WORTH_SHARING * (uses[label] + 1)
        numbers[label] = n_bundles if saved > 0 and n_bundles < limit else -1
        if numbers[label] >= 0:
            sizes[n_bundles], n_bundles, total = counts[label], n_bundles + 1, total + saved
    for column in range(n_columns):
        labels[column] = numbers[labels[column]]
    return labels, sizes[:n_bundles], total
