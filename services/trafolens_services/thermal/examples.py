"""Made-up requests that Swagger UI offers."""

from typing import Any

_UNIT = {
    "cooling": "ONAF",
    "top_oil_rise_k": 52,
    "hot_spot_gradient_k": 26,
    "loss_ratio": 6,
    "paper": "kraft",
}
_TIME = [f"2025-07-01T{hour:02}:00:00Z" for hour in range(0, 24, 3)]
_SERIES = {
    "time": _TIME,
    "load_pu": [0.5, 0.4, 0.6, 0.9, None, 1.1, 1.0, 0.7],
    "ambient_c": [17, 15, 16, 21, 26, 28, 25, 20],
}
_FUTURE = {
    "time": ["2025-07-02T00:00:00Z", "2025-07-02T03:00:00Z"],
    "load_pu": [0.5, 0.4],
    "ambient_c": [18, 16],
}

SIMULATION: dict[str, Any] = {"transformer": _UNIT, "series": _SERIES}
FORECAST = SIMULATION | {"horizon_h": 6, "future": _FUTURE}
COOLING = SIMULATION | {"series": _SERIES | {"top_oil_c": [42, 36, 40, 62, 104, 115, 112, 95]}}
OVERLOAD = {"transformer": _UNIT, "preload_pu": 0.7, "ambient_c": 20, "loads_pu": [1.1, 1.25]}
LIFE = {
    "in_service": "1988-05-01",
    "paper": "kraft",
    "typical_hot_spot_c": 68,
    "results": [
        {"sampled_on": "2019-04-02", "furan_ppm": 0.7},
        {"sampled_on": "2024-04-09", "furan_ppm": 1.1},
    ],
    "load_growth_pct_per_year": 1,
}
INFRARED = {
    "temperatures": [[21] * 11, [21, 34, 21, 21, 21, 52, 21, 21, 21, 33, 21], [21] * 11],
    "parts": [
        {"name": name, "box": {"x": x, "y": 0, "width": 3, "height": 3}}
        for name, x in (("1U", 0), ("1V", 4), ("1W", 8))
    ],
}
