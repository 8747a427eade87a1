"""The arrays that hold a population, and the look-up table that finds its match sets.

Symbols are numbered across all positions, so a symbol's number also identifies its position.

A slot is a rule's row in the arrays. Rules are stored in the order of their creation, and a removed
rule keeps its slot, with numerosity 0, until the next `repack`. A new rule is first written as a
draft into a free slot, from ``size`` on, and joins the population when ``size`` grows past it.
"""

from typing import NamedTuple

import numpy as np

from deap_fs._runtime.jit import helper, kernel
from deap_fs._runtime.simd import lowest_bit

ANY = -1  # the symbol "#"
NO_RULE = -1  # in place of a slot
WORD = 64  # bits in one element of a bit set
MIN_CAPACITY = 4 * WORD  # spare slots; more of them would mean fewer calls of `repack`

RATES = ("beta", "gamma", "epsilon", "theta_i", "theta_r", "mu", "chi")
COUNTS = ("theta_exp", "theta_ga", "theta_as", "u_max")
SWITCHES = ("do_ga", "do_subsumption")


def _record(floats: tuple[str, ...], integers: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, "f8") for name in floats] + [(name, "i8") for name in integers]


# The settings and counters of the agent, which are a single record.
CORE = np.dtype(
    [
        *_record(RATES, COUNTS + SWITCHES),
        *_record((), ("mode", "time", "size", "n_members", "n_symbols", "n_actions")),
        ("random_state", "u8"),
    ],
    align=True,
)
# The parameters of one rule, under their published names; see `Classifier`.
RULE = np.dtype(
    _record(
        ("q", "r", "ir", "aav"),
        ("action", "num", "exp", "t_alp", "t_ga", "specificity", "marked", "hash"),
    ),
    align=True,
)
# One position of one rule.
GENE = np.dtype([("condition", "i4"), ("effect", "i4"), ("n_marks", "i4")], align=True)
# One position of the perception: the raw reading, the lowest reading and the number of readings,
# the symbol of the lowest, and the symbols before and after the last action.
SENSOR = np.dtype(_record((), ("reading", "low", "count", "first", "before", "now")), align=True)


class Memory(NamedTuple):
    """Everything that a step reads or writes."""

    core: np.ndarray  # one record: the settings, the clock, the random state
    sensors: np.ndarray  # by position: the raw reading, its range, the last two symbols
    rules: np.ndarray  # by slot
    genes: np.ndarray  # by slot and position
    marks: np.ndarray  # by slot: a bit per symbol
    # A bit per slot, in a row for each symbol, each position's "#", each action, and lastly
    # for "predicts change".
    lookup: np.ndarray
    table: np.ndarray  # a hash table of slots, which finds the duplicate of a new rule
    members: np.ndarray  # the slots of the action set
    subsumers: np.ndarray  # the slots of those members that might subsume a new rule
    scratch: np.ndarray  # short-lived lists of slots or positions


def new_memory(low: np.ndarray, count: np.ndarray, n_actions: int, random_state: int) -> Memory:
    """Return an empty population for positions that read ``low`` to ``low + count - 1``."""
    core = np.zeros(1, CORE)
    core["n_symbols"], core["n_actions"] = count.sum(), n_actions
    core["random_state"] = random_state
    sensors = np.zeros(len(low), SENSOR)
    sensors["low"], sensors["count"], sensors["first"] = low, count, count.cumsum() - count
    return _allocate(core, sensors, MIN_CAPACITY)


def _allocate(core: np.ndarray, sensors: np.ndarray, capacity: int) -> Memory:
    length, n_symbols, n_actions = len(sensors), core["n_symbols"][0], core["n_actions"][0]
    return Memory(
        core,
        sensors,
        rules=np.zeros(capacity, RULE),
        genes=np.zeros((capacity, length), GENE),
        marks=np.zeros((capacity, n_symbols // WORD + 1), np.int64),
        lookup=np.zeros((n_symbols + length + n_actions + 1, capacity // WORD), np.int64),
        table=np.full(2 * capacity, NO_RULE, np.int64),
        members=np.zeros(capacity, np.int64),
        subsumers=np.zeros(capacity, np.int64),
        scratch=np.zeros(max(capacity, 2 * length), np.int64),
    )


def living(memory: Memory) -> np.ndarray:
    """Return the slots of the rules that have not been removed."""
    return np.flatnonzero(memory.rules["num"][: memory.core["size"][0]])


def repack(memory: Memory) -> Memory:
    """Return the same population without its removed rules, and with room to double."""
    slots = living(memory)
    packed = _allocate(memory.core.copy(), memory.sensors, len(slots) // 32 * WORD + MIN_CAPACITY)
    for name in ("rules", "genes", "marks"):
        getattr(memory, name).take(slots, axis=0, out=getattr(packed, name)[: len(slots)])
    n_members = memory.core["n_members"][0]
    packed.members[:n_members] = slots.searchsorted(memory.members[:n_members])
    packed.core["size"] = len(slots)
    _index_all(packed)
    return packed


@kernel
def _index_all(memory: Memory) -> None:
    index_rules(memory, 0, memory.core[0].size)


@helper
def uniform(core: np.record) -> float:
    """Draw from [0, 1) by SplitMix64. Passing Numba a NumPy Generator costs more than a step."""
    core.random_state += np.uint64(0x9E3779B97F4A7C15)
    bits = core.random_state
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def pop_random(core: np.record, items: np.ndarray, count: int) -> int:
    """Remove one of the first ``count`` items at random, and return it."""
    place = int(uniform(core) * count)
    item = items[place]
    for later in range(place + 1, count):
        items[later - 1] = items[later]
    return item


@helper
def index_rules(memory: Memory, start: int, stop: int) -> None:
    """Enter the rules of a range of slots in the look-up and the hash table."""
    lookup, length, n_symbols = memory.lookup, len(memory.sensors), memory.core[0].n_symbols
    for slot in range(start, stop):
        word, bit = slot // WORD, 1 << slot % WORD
        lookup[n_symbols + length + memory.rules[slot].action, word] |= bit
        for i in range(length):
            gene = memory.genes[slot, i]
            lookup[n_symbols + i if gene.condition == ANY else gene.condition, word] |= bit
            if gene.effect != ANY:
                lookup[-1, word] |= bit
        place = memory.rules[slot].hash % len(memory.table)
        while memory.table[place] != NO_RULE:
            place = (place + 1) % len(memory.table)
        memory.table[place] = slot


@helper
def remove(memory: Memory, slot: int) -> None:
    """Take a rule out of the population."""
    core, rule = memory.core[0], memory.rules[slot]
    word, others = slot // WORD, ~(1 << slot % WORD)
    memory.lookup[core.n_symbols + len(memory.sensors) + rule.action, word] &= others
    memory.lookup[-1, word] &= others
    rule.num = 0


@helper
def find_matches(memory: Memory, action: int, found: np.ndarray) -> int:
    """Write the slots of an action's rules that match the perception, and return their count.

    With ``action=n_actions``, it finds the matching rules of any action that predict a change.
    """
    core, sensors, lookup = memory.core[0], memory.sensors, memory.lookup
    n_words, count = (core.size + WORD - 1) // WORD, 0
    # The bit sets are intersected a row at a time, so that the compiler can vectorise. The result
    # lies at the end of `found`, where the growing list cannot overwrite a word before it is read.
    words = found[len(found) - n_words :]
    for word in range(n_words):
        words[word] = lookup[core.n_symbols + len(sensors) + action, word]
    for i in range(len(sensors)):
        specific, general = sensors[i].now, core.n_symbols + i
        for word in range(n_words):
            words[word] &= lookup[specific, word] | lookup[general, word]
    for word in range(n_words):
        bits = words[word]
        while bits:
            found[count] = word * WORD + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    return count
