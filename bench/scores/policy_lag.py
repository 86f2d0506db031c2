"""Compares V-trace with the uncorrected update, as IMPALA's actors are made to lag.

pip install . && python bench/scores/policy_lag.py
"""

from statistics import median

from rows import Row
from run import scores

LAGS = [0, 10, 100, 300]


def main() -> None:
    print("| task | update | " + " | ".join(f"lag {lag}" for lag in LAGS) + " |")
    print("|---" * (2 + len(LAGS)) + "|")
    for env, steps in [("CartPole-v1", "500k"), ("Acrobot-v1", "500k")]:
        for name, vtrace in [("V-trace", "true"), ("uncorrected", "false")]:
            settings = (f"policy_lag={lag} vtrace={vtrace}" for lag in LAGS)
            runs = (scores(Row("impala", env, steps, settings=own)) for own in settings)
            cells = [f"{median(each):.0f} ({min(each):.0f})" for each in runs]
            print(f"| {env} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
