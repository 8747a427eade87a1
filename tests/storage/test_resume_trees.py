"""Runs on DEAP's trees resume exactly."""

import math
import operator
import random
from functools import partial

import pytest
from deap import base, gp, tools

import deap_fs


class Error(base.Fitness):
    weights = (-1.0,)


class Tree(gp.PrimitiveTree):
    def __init__(self, content):
        super().__init__(content)
        self.fitness = Error()


def divide(a, b):
    return a / b if b else 1.0


def untyped():
    pset = gp.PrimitiveSet("main", 1)
    for function in operator.add, operator.mul, divide:
        pset.addPrimitive(function, 2)
    pset.addPrimitive(math.atan, 1)
    pset.addEphemeralConstant("small", partial(random.randint, -3, 3))
    return pset


def typed():
    pset = gp.PrimitiveSetTyped("main", [float], float)
    pset.addPrimitive(operator.add, [float, float], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(lambda test, a, b: a if test else b, [bool, float, float], float, "choose")
    pset.addTerminal(True, bool)
    pset.addTerminal(math.pi, float, "pi")
    pset.addEphemeralConstant("share", partial(random.random), float)
    return pset


def run(make_set, mutation, ngen, is_parsed=False, **options):
    pset, toolbox = make_set(), base.Toolbox()
    pset.renameArguments(ARG0="x")

    def error(tree):
        function = gp.compile(tree, pset)
        return (sum(abs(function(x / 5) - (x / 5) ** 3) for x in range(-5, 6)),)

    mutations = {
        "subtree": partial(gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset),
        "constant": partial(gp.mutEphemeral, mode="all"),  # No operator holds the primitives.
    }
    toolbox.register("evaluate", error)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", mutations[mutation])
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 6))
    random.seed(0)
    population = [Tree(gp.genHalfAndHalf(pset, 1, 3)) for _ in range(20)]
    if is_parsed:
        population = [Tree.from_string(str(tree), pset) for tree in population]
    options |= {"halloffame": (best := tools.HallOfFame(3)), "verbose": False}
    population, _ = deap_fs.eaMuPlusLambda(population, toolbox, 20, 20, 0.5, 0.4, ngen, **options)
    return [(str(tree), tree.fitness.values) for tree in (*population, *best)]


@pytest.mark.parametrize("is_parsed", [False, True])
@pytest.mark.parametrize("mutation", ["subtree", "constant"])
@pytest.mark.parametrize("make_set", [untyped, typed])
def test_trees_resume_exactly(make_set, mutation, is_parsed, tmp_path):
    start = partial(run, make_set, mutation, is_parsed=is_parsed)
    early = start(3, checkpoint=tmp_path / "run.ckpt")
    assert start(8, checkpoint=tmp_path / "run.ckpt") == start(8) != early


def test_a_primitive_set_that_is_out_of_reach_is_asked_for(tmp_path):
    toolbox, population = base.Toolbox(), [Tree(gp.genFull(untyped(), 1, 2)) for _ in range(4)]
    toolbox.register("evaluate", lambda tree: (len(tree),))
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutShrink)
    toolbox.register("select", tools.selBest)
    with pytest.raises(TypeError, match="tree by its primitive set"):
        deap_fs.eaMuPlusLambda(population, toolbox, 4, 4, 0.5, 0.4, 2, checkpoint=tmp_path / "run")
