"""What ACS2 learns with ε = 1, over ten seeds. No figure here depends on the machine."""

import gymnasium as gym
import numpy as np

from benchmarks.harness import table
from deap_fs import alcs

# Name, environment, its arguments, explore steps, trials between two looks at the knowledge.
CASES = [
    ("Corridor-20", "Corridor", {}, 20_000, 1),
    ("Maze4", "Maze4", {}, 30_000, 3),
    ("Maze5", "Maze5", {}, 40_000, 3),
    ("Woods1", "Woods1", {}, 20_000, 5),
    ("Multiplexer-6", "BooleanMultiplexer", {"size": 6}, 10_000, 50),
    ("Multiplexer-11", "BooleanMultiplexer", {"size": 11}, 20_000, 500),
    ("Real multiplexer-3", "RealMultiplexer", {"size": 3, "bins": 10}, 20_000, 250),
]
# The first trials adapt the rewards to the greedy policy; the rest are measured.
SETTLING_TRIALS, MEASURED_TRIALS = 200, 3000


def learn(env, do_ga, n_steps, every, seed, n_measured):
    agent, rows = alcs.ACS2(epsilon=1, do_ga=do_ga, seed=seed), []
    while agent.time < n_steps:
        rows += agent.explore(env, every, every=every, progress=False)
    agent.exploit(env, SETTLING_TRIALS, every=SETTLING_TRIALS, progress=False)
    (last,) = agent.exploit(env, n_measured, every=n_measured, window=n_measured, progress=False)
    for level in (0.95, 1.0):
        reached = (row["total_steps"] for row in rows if row["knowledge"] >= level)
        last[level] = next(reached, None)
    return last


def spread(values, style=",.0f"):
    """Write the range over the seeds, and how many had a value if not all."""
    known = [value for value in values if value is not None]
    if not known:
        return "never"
    text = "–".join(dict.fromkeys(format(value, style) for value in (min(known), max(known))))
    return text if len(known) == len(values) else f"{text} ({len(known)} of {len(values)})"


def performance(results):
    optimum = results[0].get("optimal_steps")
    if optimum is None:
        return f"reward {spread([result['reward'] for result in results])}"
    steps = [result["steps"] for result in results]
    return (
        f"{spread(steps, '.2f')} steps; mean {np.mean(steps) / optimum - 1:+.1%} on {optimum:.4g}"
    )


def run(options):
    seeds, scale = (range(2), 20) if options.quick else (range(10), 1)
    row = table(
        f"ACS2: learning with ε = 1, range over {len(seeds)} seeds",
        *("Environment", "GA", "Explore steps", "Steps to 95% knowledge", "Steps to 100%"),
        *("Knowledge", "Macro", "Reliable", "Generalization", "Exploitation"),
    )
    for name, kind, arguments, n_steps, every in CASES:
        env = gym.make(f"deap_fs/{kind}-v0", **arguments)
        for do_ga in (False, True):
            results = [
                learn(env, do_ga, n_steps // scale, every, seed, MEASURED_TRIALS // scale)
                for seed in seeds
            ]
            styles = {0.95: ",", 1.0: ",", "knowledge": ".2%", "population": ",", "reliable": ","}
            cells = [
                spread([result[field] for result in results], style)
                for field, style in styles.items()
            ]
            shares = [result["generalization"] for result in results]
            cells.append(f"{spread(shares, '.2f')}; mean {np.mean(shares):.2f}")
            row(
                name,
                "on" if do_ga else "off",
                f"{n_steps // scale:,}",
                *cells,
                performance(results),
            )
