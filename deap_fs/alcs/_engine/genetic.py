"""Genetic generalisation, which undoes needless specialisation."""

import numpy as np

from deap_fs._runtime.jit import helper
from deap_fs.alcs._engine.insertion import (
    draft_copy,
    identical,
    insert,
    list_subsumers,
    same_effect,
    specificity,
)
from deap_fs.alcs._engine.memory import ANY, NO_RULE, Memory, remove, uniform

# The published settings of deletion from an action set.
SIMILAR_QUALITY = 0.1  # within this difference, the mark and the application average decide
ADMISSION_RATE = 1 / 3  # the chance that a micro-classifier is considered


@helper
def generalise(memory: Memory) -> None:
    """Create two more general children in the action set, if ``theta_ga`` steps have passed."""
    core, rules, genes = memory.core[0], memory.rules, memory.genes
    members = memory.members[: core.n_members]
    numerosity = waited = 0
    for slot in members:
        numerosity += rules[slot].num
        waited += rules[slot].num * (core.time - rules[slot].t_ga)
    if numerosity == 0 or waited / numerosity <= core.theta_ga:
        return
    for slot in members:
        rules[slot].t_ga = core.time

    first, second = core.size, core.size + 1
    for child in range(first, second + 1):
        draft_copy(memory, _roulette(core, rules, members), child)
    _vary(core, rules, genes, first, second)
    keep_first = specificity(genes, first) > 0
    keep_second = specificity(genes, second) > 0 and not identical(genes, first, second)

    for _ in range(numerosity + keep_first + keep_second - core.theta_as):
        worst = _choose_for_deletion(core, rules, members)
        rules[worst].num -= 1
        if rules[worst].num == 0:
            remove(memory, worst)

    for child in range(first, second + 1):
        if keep_first if child == first else keep_second:
            draft_copy(memory, child, core.size)
            known = insert(memory, list_subsumers(memory))
            if known != NO_RULE and not rules[known].marked:
                rules[known].num += 1


@helper
def _roulette(core: np.record, rules: np.ndarray, members: np.ndarray) -> int:
    """Draw a parent, with probability proportional to its numerosity times its quality cubed."""
    total = 0.0
    for slot in members:
        total += _appeal(rules[slot])
    left, parent = uniform(core) * total, NO_RULE
    for slot in members:
        if left >= 0 and rules[slot].num:
            left -= _appeal(rules[slot])
            parent = slot
    return parent


@helper
def _appeal(rule: np.record) -> float:
    return rule.q * rule.q * rule.q * rule.num


@helper
def _vary(core: np.record, rules: np.ndarray, genes: np.ndarray, first: int, second: int) -> None:
    """Mutate two drafts towards "#", cross their conditions, and halve their qualities."""
    length, one, other = genes.shape[1], rules[first], rules[second]
    for child in range(first, second + 1):
        for i in range(length):
            if genes[child, i].condition != ANY and uniform(core) < core.mu:
                genes[child, i].condition = ANY
    if same_effect(genes, first, second) and uniform(core) < core.chi:
        x, y = int(uniform(core) * (length + 1)), int(uniform(core) * length)
        y += y >= x
        for i in range(min(x, y), max(x, y)):
            left, right = genes[first, i], genes[second, i]
            left.condition, right.condition = right.condition, left.condition
        one.q = other.q = (one.q + other.q) / 2
        one.r = other.r = (one.r + other.r) / 2
    one.q /= 2
    other.q /= 2


@helper
def _choose_for_deletion(core: np.record, rules: np.ndarray, members: np.ndarray) -> int:
    """Return the worst of a random third of the micro-classifiers."""
    worst = NO_RULE
    while worst == NO_RULE:
        for slot in members:
            for _ in range(rules[slot].num):
                if uniform(core) < ADMISSION_RATE and (
                    worst == NO_RULE or _is_worse(rules[slot], rules[worst])
                ):
                    worst = slot
    return worst


@helper
def _is_worse(rule: np.record, worst: np.record) -> bool:
    """Prefer for deletion a lower quality, then a marked rule, then one applied less often."""
    if abs(rule.q - worst.q) > SIMILAR_QUALITY:
        return rule.q < worst.q
    if rule.marked != worst.marked:
        return rule.marked > worst.marked
    return rule.aav > worst.aav
