"""DGA status from gas levels, after IEEE C57.104-2019 tables 1 and 2."""

from trafolens.dga.sample import Sample

# By gas: 90th and 95th percentile at O2/N2 <= 0.2, then above it. Ages: unknown, 1-9, 10-30, over 30 years.
_LIMITS_PPM = {
    "h2": ((80, 75, 75, 100), (200,) * 4, (40,) * 4, (90,) * 4),
    "ch4": ((90, 45, 90, 110), (150, 100, 150, 200), (20,) * 4, (50, 60, 60, 30)),
    "c2h6": ((90, 30, 90, 150), (175, 70, 175, 250), (15,) * 4, (40, 30, 40, 40)),
    "c2h4": ((50, 20, 50, 90), (100, 40, 95, 175), (50, 25, 60, 60), (100, 80, 125, 125)),
    "c2h2": ((1,) * 4, (2, 2, 2, 4), (2,) * 4, (7,) * 4),
    "co": ((900,) * 4, (1100,) * 4, (500,) * 4, (600,) * 4),
    "co2": (
        (9000, 5000, 10000, 10000),
        (12500, 7000, 14000, 14000),
        (5000, 3500, 5500, 5500),
        (7000, 5000, 8000, 8000),
    ),
}


def level_status(sample: Sample) -> int:
    """Return the status that the worst gas gives. A level equal to its limit passes."""
    low_oxygen = sample.o2 is not None and sample.n2 is not None and 0 <= sample.o2 <= 0.2 * sample.n2 > 0
    years = sample.age_years
    age = 0 if years is None else 1 if years < 10 else 2 if years <= 30 else 3
    status = 1
    for gas, limits in _LIMITS_PPM.items():
        level_ppm = getattr(sample, gas) or 0.0
        typical, high = limits[:2] if low_oxygen else limits[2:]
        status = max(status, 1 + (level_ppm > typical[age]) + (level_ppm > high[age]))
    return status
