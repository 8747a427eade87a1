"""The made-up patients of lab 6. This file shows what really causes their infections."""

import numpy as np
import pandas as pd
from scipy.special import expit


def patients(n, seed=0):
    """Return a table of n operations, with the outcome in the column "infection"."""
    rng = np.random.default_rng(seed)
    inflammation, age = rng.normal(size=n), rng.normal(62, 13, n).clip(18, 95)
    surgery = rng.choice(["bowel", "heart", "hip", "knee"], n)
    log_odds = -1.6 + 1.1 * inflammation + 0.06 * (age - 62) + 1.8 * (surgery == "bowel")
    is_infected = rng.random(n) < expit(log_odds)

    def measured(values, missing):
        return np.where(rng.random(n) < missing, np.nan, values.round(1))

    return pd.DataFrame(
        {
            "age": age.round(),
            "sex": rng.choice(["female", "male"], n),
            "smoker": rng.choice(["never", "former", "current", None], n),
            "surgery": surgery,
            "date": (np.datetime64("2024-01-01") + rng.integers(365, size=n)).astype(str),
            "bmi": measured(rng.normal(27, 4, n), 0.1),
            "pulse": measured(rng.normal(75, 10, n), 0),
            "sodium": measured(rng.normal(140, 3, n), 0.2),
            "crp": measured(np.exp(2 + 0.3 * inflammation + rng.normal(0, 0.03, n)), 0.02),
            "esr": measured(np.exp(3 + 0.3 * inflammation + rng.normal(0, 0.1, n)), 0.08),
            "days_in_hospital": 1 + rng.poisson(3 + 7 * is_infected),
            "infection": np.where(is_infected, "yes", "no"),
        }
    )
