"""ACS2 on the 3-input Real Multiplexer in 10 bins, with and without genetic generalisation."""

import gymnasium as gym

from deap_fs import alcs, plots

KPIS = ["population", "reliable", "generalization", "knowledge", "trial_time", "reward"]


def train(env, do_ga, seed):
    agent = alcs.ACS2(epsilon=1, do_ga=do_ga, seed=seed)
    logbook = agent.explore(env, 12_000, every=500)
    return agent.exploit(env, 2_000, every=500, window=500, logbook=logbook)


def main():
    env = gym.make("deap_fs/RealMultiplexer-v0", size=3, bins=10)
    runs = {
        label: [train(env, do_ga, seed) for seed in range(2)]
        for label, do_ga in [("without GA", False), ("with GA", True)]
    }
    for label, logbooks in runs.items():
        for *_, last in logbooks:
            print(
                f"{label}: reward {last['reward']:.0f}, knowledge {last['knowledge']:.1%}, "
                f"{last['population']} classifiers"
            )
    plots.kpi_dashboard(runs, kpis=KPIS)[0].figure.savefig("acs2_real_multiplexer.png", dpi=80)


if __name__ == "__main__":
    main()
