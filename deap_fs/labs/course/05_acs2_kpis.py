# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lab 5: ACS2 and its KPIs
#
# **Aim.** Watch an anticipatory classifier system learn, and find out what each of its key
# performance indicators (KPIs) tells you and what it doesn't.
#
# ACS2 learns rules of the form *condition, action, effect*. In a condition `#` accepts anything.
# In an effect `#` means "this stays as it is". A rule's quality `q` rises when its effect comes
# true; from 0.9 the rule is *reliable*. Its `r` predicts the discounted reward.

# %%
import gymnasium as gym
from lab_checks import lab5 as check

from deap_fs import alcs, plots

maze = gym.make("deap_fs/Maze4-v0", render_mode="ansi")
maze.reset(seed=0)
print(maze.render())

# %% [markdown]
# The agent `A` sees only its eight neighbours, clockwise from north, and earns 1000 at `F`.
# Three agents explore at random, then exploit what they have learned. In the picture, compare the
# population with its reliable part: the gap is the rules that are still evolving.

# %%
logbooks = []
for seed in range(3):
    agent = alcs.ACS2(epsilon=1, seed=seed)
    logbook = agent.explore(maze, 600, every=20)
    logbooks.append(agent.exploit(maze, 200, every=20, logbook=logbook))

print(agent.population.table(5))
panels = plots.kpi_dashboard(logbooks)
panels[0].figure.savefig("lab5_dashboard.png", dpi=80)

# %% [markdown]
# ## Exercises
#
# Replace each `None`, and run the cell. Its check says whether the answer is right, and gives a
# hint if it is wrong.
#
# ### 1. Generalization
#
# Return the share of `#` among all symbols of all conditions. Each rule of `agent.population` has
# a `condition`, which is a tuple of symbols.


# %%
def generalization(agent):
    return None


check.generalization(generalization)

# %% [markdown]
# ### 2. Knowledge
#
# Knowledge is the share of the maze's moves that some reliable rule gets right. Complete
# `gets_right`. The rule's condition must match `before`, and its action must be `action`. Its
# effect must hold the new symbol wherever the perception changes, and `#` everywhere else. The
# perceptions `before` and `after` are tuples, as are `rule.condition` and `rule.effect`.


# %%
def gets_right(rule, before, action, after):
    return None


check.gets_right(gets_right)

# %% [markdown]
# ### 3. A KPI of your own
#
# Knowledge says that the agent can *predict*; it doesn't say that the agent *acts* well. Write a
# KPI that returns the mean steps to the goal of the present policy, in 50 trials that teach it
# nothing. `agent.evaluate(env, 50, every=50)` returns a logbook of one row, with a field `steps`.
# The cell after the check draws it. Is the policy good before the knowledge is complete?


# %%
def policy_steps(agent, env):
    return None


check.policy_steps(policy_steps)

# %%
if policy_steps(agent, maze) is not None:
    watched = alcs.ACS2(epsilon=1, seed=0)
    logbook = watched.explore(maze, 600, every=20, kpis={"policy_steps": policy_steps})
    best = {"policy_steps": maze.unwrapped.optimal_steps}
    panels = plots.kpi_dashboard(logbook, kpis=["knowledge", "policy_steps"], optimum=best)
    panels[0].figure.savefig("lab5_policy.png")

# %% [markdown]
# ### 4. The same knowledge in fewer rules
#
# In the 6-bit multiplexer, two address bits choose which of four data bits is the right answer.
# So three bits settle each case, yet the agent below keeps hundreds of rules. Find the setting of
# `alcs.ACS2` that reaches full knowledge with fewer than 150 rules and a generalization above 0.5.

# %%
multiplexer = gym.make("deap_fs/BooleanMultiplexer-v0", size=6)


def last_row(**settings):
    learner = alcs.ACS2(**{"epsilon": 1, "seed": 0} | settings)
    row = learner.explore(multiplexer, 10_000, every=10_000)[-1]
    print({name: round(row[name], 2) for name in ("knowledge", "population", "generalization")})
    return row


last_row()

settings = None  # a dict, such as {"beta": 0.1}

check.settings(settings, last_row)
