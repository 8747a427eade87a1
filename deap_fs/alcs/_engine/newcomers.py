"""Drafting a rule, and finding the one that makes it needless."""

import numpy as np

from deap_fs._runtime.jit import kernel
from deap_fs.alcs._engine.memory import ANY, NOBODY, Memory, enrol, pop_random

_MIXER = 0x2545F4914F6CDD1D  # odd, with its bits well spread


@kernel
def draft_copy(memory: Memory, parent: int, slot: int) -> None:
    """Write an unmarked, inexperienced copy of a rule into a free slot."""
    memory.rules[slot] = memory.rules[parent]
    rule = memory.rules[slot]
    rule.num = rule.exp = 1
    rule.t_alp = rule.t_ga = memory.core[0].time
    rule.marked = 0
    for i in range(len(memory.sensors)):
        memory.genes[slot, i] = memory.genes[parent, i]
        memory.genes[slot, i].n_marks = 0


@kernel
def specificity(genes: np.ndarray, slot: int) -> int:
    """Count the positions that a condition specifies."""
    count = 0
    for i in range(genes.shape[1]):
        count += genes[slot, i].condition != ANY
    return count


@kernel
def same_effect(genes: np.ndarray, one: int, other: int) -> bool:
    """Tell whether two rules anticipate the same."""
    same = True
    for i in range(genes.shape[1]):
        same &= genes[one, i].effect == genes[other, i].effect
    return same


@kernel
def identical(genes: np.ndarray, one: int, other: int) -> bool:
    """Tell whether two rules of one action have the same condition and effect."""
    i = 0
    while i < genes.shape[1] and genes[one, i].condition == genes[other, i].condition:
        i += 1
    return i == genes.shape[1] and same_effect(genes, one, other)


@kernel
def list_elders(memory: Memory) -> int:
    """List the members that might subsume before this step ends, and return their count."""
    core, count = memory.core[0], 0
    for place in range(core.n_members if core.do_subsumption else 0):
        rule = memory.rules[memory.members[place]]
        if not rule.marked and rule.exp >= core.theta_exp:
            memory.elders[count] = memory.members[place]
            count += 1
    return count


@kernel
def insert(memory: Memory, n_elders: int) -> int:
    """Add the first draft to the population and the action set, and return ``NOBODY``.

    If an elder subsumes the draft, or a rule is identical to it, add nothing and return that
    one's slot.
    """
    core, rules, genes = memory.core[0], memory.rules, memory.genes
    draft = core.size
    rules[draft].specificity = specificity(genes, draft)
    lowest, n_best = rules[draft].specificity - 1, 0
    for place in range(n_elders):
        slot = memory.elders[place]
        rule = rules[slot]
        # Both match the same perception, so no position can be specified differently.
        if (
            rule.specificity <= lowest
            and rule.num
            and not rule.marked
            and rule.exp > core.theta_exp
            and rule.q > core.theta_r
            and same_effect(genes, slot, draft)
        ):
            if rule.specificity < lowest:
                lowest, n_best = rule.specificity, 0
            memory.scratch[n_best] = slot
            n_best += 1
    if n_best:
        return pop_random(core, memory.scratch, np.int64(n_best))

    twin = _find_twin(memory.table, rules, genes, draft)
    if twin == NOBODY:
        memory.members[core.n_members] = draft
        core.n_members += 1
        core.size += 1
        enrol(memory, draft, draft + 1)
    return twin


@kernel
def _find_twin(table: np.ndarray, rules: np.ndarray, genes: np.ndarray, draft: int) -> int:
    """Give a draft its hash, and return the slot of the rule identical to it."""
    key = (rules[draft].action + 1) * _MIXER
    for i in range(genes.shape[1]):
        key = (key ^ key >> 29) * _MIXER + genes[draft, i].condition
        key = (key ^ key >> 29) * _MIXER + genes[draft, i].effect
    key = rules[draft].hash = (key ^ key >> 29) * _MIXER >> 16
    place = key % len(table)
    while table[place] != NOBODY:
        slot = table[place]
        rule = rules[slot]
        alike = rule.hash == key and rule.action == rules[draft].action
        if alike and rule.num and identical(genes, slot, draft):
            break
        place = (place + 1) % len(table)
    return table[place]
