"""Genetic generalisation, which undoes needless specialisation."""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs.alcs._engine.memory import ANY, NOBODY, Memory, remove, uniform
from deap_fs.alcs._engine.newcomers import (
    draft_copy,
    identical,
    insert,
    list_elders,
    same_effect,
    specificity,
)

SIMILAR_QUALITY = 0.1
ADMISSION_RATE = 1 / 3


@kernel
def generalise(memory: Memory) -> None:
    """Breed two children in the action set, if it has waited long enough."""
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

    for _ in range(numerosity + int(keep_first) + int(keep_second) - core.theta_as):
        victim = _victim(core, rules, members)
        rules[victim].num -= 1
        if rules[victim].num == 0:
            remove(memory, victim)

    for child in range(first, second + 1):
        if keep_first if child == first else keep_second:
            draft_copy(memory, child, core.size)
            known = insert(memory, list_elders(memory))
            if known != NOBODY and not rules[known].marked:
                rules[known].num += 1


@kernel
def _roulette(core: np.record, rules: np.ndarray, members: np.ndarray) -> int:
    total = 0.0
    for slot in members:
        total += rules[slot].q ** 3 * rules[slot].num
    left, parent = uniform(core) * total, NOBODY
    for slot in members:
        if left >= 0 and rules[slot].num:
            left -= rules[slot].q ** 3 * rules[slot].num
            parent = slot
    return parent


@kernel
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


@kernel
def _victim(core: np.record, rules: np.ndarray, members: np.ndarray) -> int:
    """Return the worst of a random third of the micro-classifiers."""
    victim = NOBODY
    while victim == NOBODY:
        for slot in members:
            for _ in range(rules[slot].num):
                if uniform(core) < ADMISSION_RATE and (
                    victim == NOBODY or _is_worse(rules[slot], rules[victim])
                ):
                    victim = slot
    return victim


@kernel
def _is_worse(rule: np.record, victim: np.record) -> bool:
    if abs(rule.q - victim.q) > SIMILAR_QUALITY:
        return rule.q < victim.q
    if rule.marked != victim.marked:
        return rule.marked > victim.marked
    return rule.aav > victim.aav
