"""ACS2 learns the corridor: its rules, and its KPIs over five seeds."""

import gymnasium as gym

from deap_fs import alcs, plots


def main():
    env = gym.make("deap_fs/Corridor-v0", size=20)
    logbooks = []
    for seed in range(5):
        agent = alcs.ACS2(epsilon=1, seed=seed)
        logbook = agent.explore(env, 200, every=5)
        agent.exploit(env, 100, every=10, logbook=logbook)
        logbooks.append(logbook)
        last = logbook[-1]
        print(f"seed {seed}: knowledge {last['knowledge']:.0%}, {last['reliable']} reliable rules")

    print(agent.population.table(5))
    steps = agent.evaluate(env, 1000, every=1000)[-1]["steps"]
    print(f"Steps to the goal: {steps:.2f}; the optimum is {env.unwrapped.optimal_steps:.2f}")
    plots.kpi_dashboard(logbooks)[0].figure.savefig("acs2_corridor.png", dpi=80)


if __name__ == "__main__":
    main()
