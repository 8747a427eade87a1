"""Adding a new rule to the population, unless an existing rule subsumes or equals it."""

import numpy as np

from deap_fs._runtime.jit import helper
from deap_fs.alcs._engine.memory import ANY, NO_RULE, Memory, index_rules, pop_random

_MIXER = 0x2545F4914F6CDD1D  # a hash multiplier: odd, with about half of its bits set


@helper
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


@helper
def specificity(genes: np.ndarray, slot: int) -> int:
    """Count the positions that a condition specifies."""
    count = 0
    for i in range(genes.shape[1]):
        count += genes[slot, i].condition != ANY
    return count


@helper
def same_effect(genes: np.ndarray, one: int, other: int) -> bool:
    """Say whether two rules have the same effect."""
    same = True
    for i in range(genes.shape[1]):
        same &= genes[one, i].effect == genes[other, i].effect
    return same


@helper
def identical(genes: np.ndarray, one: int, other: int) -> bool:
    """Tell whether two rules of one action have the same condition and effect."""
    i = 0
    while i < genes.shape[1] and genes[one, i].condition == genes[other, i].condition:
        i += 1
    return i == genes.shape[1] and same_effect(genes, one, other)


@helper
def list_subsumers(memory: Memory) -> int:
    """List the action set's rules that might subsume during this step, and return their count."""
    core, count = memory.core[0], 0
    for place in range(core.n_members if core.do_subsumption else 0):
        rule = memory.rules[memory.members[place]]
        if not rule.marked and rule.exp >= core.theta_exp:
            memory.subsumers[count] = memory.members[place]
            count += 1
    return count


@helper
def insert(memory: Memory, n_subsumers: int) -> int:
    """Add the first draft to the population and the action set, and return ``NO_RULE``.

    If an existing rule subsumes the draft or is identical to it, add nothing and return that rule's
    slot. Of several subsumers, one of the most general is chosen at random.
    """
    core, rules, genes = memory.core[0], memory.rules, memory.genes
    draft = core.size
    rules[draft].specificity = specificity(genes, draft)
    lowest, n_best = rules[draft].specificity - 1, 0
    for place in range(n_subsumers):
        slot = memory.subsumers[place]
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
        return pop_random(core, memory.scratch, n_best)

    duplicate = _find_duplicate(memory.table, rules, genes, draft)
    if duplicate == NO_RULE:
        memory.members[core.n_members] = draft
        core.n_members += 1
        core.size += 1
        index_rules(memory, draft, draft + 1)
    return duplicate


@helper
def _find_duplicate(table: np.ndarray, rules: np.ndarray, genes: np.ndarray, draft: int) -> int:
    """Compute a draft's hash, and return the slot of an identical rule, or ``NO_RULE``."""
    key = (rules[draft].action + 1) * _MIXER
    for i in range(genes.shape[1]):
        key = (key ^ key >> 29) * _MIXER + genes[draft, i].condition
        key = (key ^ key >> 29) * _MIXER + genes[draft, i].effect
    key = rules[draft].hash = (key ^ key >> 29) * _MIXER >> 16
    place = key % len(table)
    while table[place] != NO_RULE:
        slot = table[place]
        rule = rules[slot]
        alike = rule.hash == key and rule.action == rules[draft].action
        if alike and rule.num and identical(genes, slot, draft):
            break
        place = (place + 1) % len(table)
    return table[place]
