"""Duval's triangles. Lower bounds belong to a zone, upper bounds do not."""


def triangle_1(ch4_ppm: float, c2h4_ppm: float, c2h2_ppm: float) -> str | None:
    """Return the zone for a main tank with mineral oil, or None if none of the three gases is present."""
    total_ppm = ch4_ppm + c2h4_ppm + c2h2_ppm
    if not total_ppm:
        return None
    ch4, c2h4, c2h2 = (100 * gas / total_ppm for gas in (ch4_ppm, c2h4_ppm, c2h2_ppm))
    zones = {
        "PD": ch4 >= 98,
        "T1": c2h4 < 20 and c2h2 < 4,
        "T2": c2h4 < 50 and c2h2 < 4,
        "T3": c2h4 >= 50 and c2h2 < 15,
        "D1": c2h4 < 23 and c2h2 >= 13,
        "D2": c2h2 >= 29 or (c2h4 < 40 and c2h2 >= 13),
    }
    return next((zone for zone, holds in zones.items() if holds), "DT")
