"""The anticipatory learning process, which specialises rules until they predict well."""

import numpy as np

from deap_fs._runtime.jit import helper
from deap_fs.alcs._engine.insertion import draft_copy, insert, list_subsumers
from deap_fs.alcs._engine.memory import ANY, NO_RULE, WORD, Memory, pop_random, remove, uniform

INITIAL_QUALITY = 0.5  # the published quality of a covering rule, and the least for a child


@helper
def learn_anticipations(memory: Memory, action: int) -> None:
    """Update each rule of the action set by whether it anticipated the last transition.

    A rule that was right gains quality or, if it is marked, has a more specific child. A rule that
    was wrong is penalised, and has a child if specifying more changes would correct it. If no rule
    was right, a covering rule is created.
    """
    core, rules, genes, sensors = memory.core[0], memory.rules, memory.genes, memory.sensors
    n_members, n_subsumers, anticipated = core.n_members, list_subsumers(memory), False
    for place in range(n_members + 1):  # the extra round is for covering
        if place < n_members:
            slot = memory.members[place]
            rule = rules[slot]
            rule.exp += 1
            rule.aav += max(core.beta, 1 / rule.exp) * (core.time - rule.t_alp - rule.aav)
            rule.t_alp = core.time

            right = correctable = True
            for i in range(len(sensors)):
                change = ANY if sensors[i].before == sensors[i].now else sensors[i].now
                effect = genes[slot, i].effect
                right &= effect == change
                correctable &= (effect == change) | (effect == ANY)
            if right:
                anticipated = True
                if not (rule.marked and _draft_by_mark(memory, slot)):
                    rule.q += core.beta * (1 - rule.q)
                    continue
            else:
                _penalise(memory, slot)
                if not correctable:
                    continue
                draft_copy(memory, slot, core.size)
                _specify_changes(sensors, genes[core.size])
        elif anticipated:
            break
        else:
            _draft_blank(core, rules[core.size], genes[core.size], action)
            _specify_changes(sensors, genes[core.size])

        rules[core.size].q = max(rules[core.size].q, INITIAL_QUALITY)
        known = insert(memory, n_subsumers)
        if known != NO_RULE:
            rules[known].q += core.beta * (1 - rules[known].q)


@helper
def _penalise(memory: Memory, slot: int) -> None:
    """Lower a wrong rule's quality, add the perception to its mark, and remove it if inadequate."""
    core, rule = memory.core[0], memory.rules[slot]
    rule.q *= 1 - core.beta
    for i in range(len(memory.sensors)):
        gene, symbol = memory.genes[slot, i], memory.sensors[i].before
        word, bit = symbol // WORD, 1 << symbol % WORD
        if gene.condition == ANY and not memory.marks[slot, word] & bit:
            memory.marks[slot, word] |= bit
            gene.n_marks += 1
            rule.marked = 1
    if rule.q < core.theta_i:
        remove(memory, slot)


@helper
def _draft_by_mark(memory: Memory, slot: int) -> bool:
    """Draft a child whose condition separates this perception from those in the rule's mark.

    Return False if no position separates them.
    """
    core, sensors, genes, places = memory.core[0], memory.sensors, memory.genes, memory.scratch
    count = 0
    for i in range(len(sensors)):
        symbol = sensors[i].before
        if genes[slot, i].n_marks and not memory.marks[slot, symbol // WORD] >> symbol % WORD & 1:
            places[count] = i
            count += 1
    if count:
        places[0] = pop_random(core, places, count)
        count = 1
    else:
        for i in range(len(sensors)):
            if genes[slot, i].n_marks > 1:
                places[count] = i
                count += 1
    if count:
        draft_copy(memory, slot, core.size)
        for place in range(_enforce_u_max(core, genes[core.size], places, count)):
            genes[core.size, places[place]].condition = sensors[places[place]].before
    return count > 0


@helper
def _enforce_u_max(core: np.record, genes: np.ndarray, differences: np.ndarray, count: int) -> int:
    """Generalise a child or drop differences to respect ``u_max``; return how many are left."""
    unchanging, n_unchanging = differences[len(genes) :], 0
    for i in range(len(genes)):
        if genes[i].condition != ANY and genes[i].effect == ANY:
            unchanging[n_unchanging] = i
            n_unchanging += 1
    crowded = n_unchanging >= core.u_max
    while n_unchanging + count > core.u_max:
        if n_unchanging >= core.u_max or (crowded and n_unchanging and uniform(core) < 0.5):
            genes[pop_random(core, unchanging, n_unchanging)].condition = ANY
            n_unchanging -= 1
        else:
            pop_random(core, differences, count)
            count -= 1
    return count


@helper
def _draft_blank(core: np.record, rule: np.record, genes: np.ndarray, action: int) -> None:
    """Write a rule that has only wildcards, as the start of a covering rule."""
    rule.action, rule.num, rule.exp, rule.marked = action, 1, 0, 0
    rule.q, rule.r, rule.ir, rule.aav = INITIAL_QUALITY, 0.0, 0.0, 0.0
    rule.t_alp = rule.t_ga = core.time
    for i in range(len(genes)):
        genes[i].condition = genes[i].effect = ANY
        genes[i].n_marks = 0


@helper
def _specify_changes(sensors: np.ndarray, genes: np.ndarray) -> None:
    """Write each position that changed into a rule's condition and effect."""
    for i in range(len(sensors)):
        if sensors[i].before != sensors[i].now:
            genes[i].condition, genes[i].effect = sensors[i].before, sensors[i].now
