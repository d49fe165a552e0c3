"""Simulated units, written apart from the product's model so that it has something to get wrong."""

import numpy as np
import pandas as pd

UNIT = {"cooling": "ONAF", "top_oil_rise_k": 52, "hot_spot_gradient_k": 26, "loss_ratio": 6}


def true_temperatures(load_pu, ambient_c, sun, cooling_loss):
    """Step hourly a unit that is hotter and slower than its heat run, and warmed by the sun."""
    settled_c = ambient_c + 7 * sun + (1 + cooling_loss) * 60 * ((1 + 6 * load_pu**2) / 7) ** 0.85
    oil_c = pd.Series(settled_c).ewm(alpha=1 - np.exp(-1 / 2.5), adjust=False).mean().to_numpy()
    return oil_c, oil_c + 27 * np.abs(load_pu) ** 1.4


def readings(days, seed=0, start="2024-03-01", fans_fail_on_day=None):
    """Return hourly readings, in which clear days swing the air widely and heat the tank."""
    random = np.random.default_rng(seed)
    hour = np.arange(24 * days)
    daylight = np.sin(2 * np.pi * (hour - 8) / 24)

    def wandering(hours):
        return np.interp(
            hour, np.arange(0, len(hour) + hours, hours), random.normal(size=-(-len(hour) // hours) + 1)
        )

    clear = 1 / (1 + np.exp(-2 * wandering(48)))
    ambient_c = 14 + 3 * wandering(96) + (1.5 + 6 * clear) * daylight
    load_pu = 0.55 + 0.17 * np.sin(2 * np.pi * (hour - 11) / 24) + 0.05 * wandering(24) + 0.03 * wandering(2)
    failed = 0.45 * (hour >= 24 * (days if fans_fail_on_day is None else fans_fail_on_day))
    _, hot_spot_c = true_temperatures(load_pu, ambient_c, 2 * clear * daylight.clip(0), failed)
    return pd.DataFrame(
        {
            "time": pd.date_range(start, periods=len(hour), freq="h").strftime("%Y-%m-%dT%H:%MZ"),
            "load_pu": load_pu.round(3),
            "ambient_c": ambient_c.round(1),
            "hot_spot_c": (hot_spot_c + random.normal(0, 0.3, len(hour))).round(1),
        }
    )


def as_csv(table):
    return table.to_csv(index=False).encode()


def as_columns(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")
