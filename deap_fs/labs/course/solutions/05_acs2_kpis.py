# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Solutions to lab 5: ACS2 and its KPIs

# %%
import gymnasium as gym

from deap_fs import alcs

maze = gym.make("deap_fs/Maze4-v0")
agent = alcs.ACS2(epsilon=1, seed=0)
agent.explore(maze, 200)

# %% [markdown]
# ### 1. Generalization
# It says how widely the rules apply, and nothing of whether they are right.


# %%
def generalization(agent):
    symbols = [symbol for rule in agent.population for symbol in rule.condition]
    return symbols.count("#") / len(symbols)


assert abs(generalization(agent) - alcs.kpi.generalization(agent)) < 1e-9
print(f"1. Generalization {generalization(agent):.2f}")

# %% [markdown]
# ### 2. Knowledge
# `#` has two meanings: "anything" in a condition, and "no change" in an effect.


# %%
def gets_right(rule, before, action, after):
    matches = all(wanted in ("#", seen) for wanted, seen in zip(rule.condition, before))
    change = tuple("#" if old == new else new for old, new in zip(before, after))
    return matches and rule.action == action and rule.effect == change


reliable = [rule for rule in agent.population if rule.q >= agent.theta_r]
known = [any(gets_right(rule, *move) for rule in reliable) for move in maze.unwrapped.transitions()]
assert sum(known) / len(known) == alcs.kpi.knowledge(agent, maze)
print(f"2. Knowledge {sum(known) / len(known):.2f}")

# %% [markdown]
# ### 3. A KPI of your own
# The policy is good well before the knowledge is complete. To act well, the agent needs only the
# best move from each cell, and its rules need not be reliable yet.


# %%
def policy_steps(agent, env):
    return agent.evaluate(env, 50, every=50, progress=False)[-1]["steps"]


print(
    f"3. {policy_steps(agent, maze):.1f} steps; the optimum is {maze.unwrapped.optimal_steps:.1f}"
)

# %% [markdown]
# ### 4. The same knowledge in fewer rules
# Learning from surprises only ever specialises a rule. The genetic algorithm generalises, and the
# general rules that stay right then replace the specific ones.

# %%
settings = {"do_ga": True}

multiplexer = gym.make("deap_fs/BooleanMultiplexer-v0", size=6)
row = alcs.ACS2(epsilon=1, seed=0, **settings).explore(multiplexer, 10_000, every=10_000)[-1]
print(f"4. Knowledge {row['knowledge']:.2f} with {row['population']} rules")
