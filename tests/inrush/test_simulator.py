import csv

import pytest

COLUMNS = {
    "voltage_pu": "v",
    "source_r_pu": "r_s",
    "source_x_pu": "x_s",
    "winding_r_pu": "r_1",
    "winding_x_pu": "x_1",
    "magnetising_x_pu": "x_m",
    "knee_flux_pu": "knee",
    "saturated_x_pu": "x_sat",
    "zero_sequence_r_pu": "r_2",
    "zero_sequence_x_pu": "x_2",
}


def test_peaks_match_ngspice(client, public_data):
    for case in csv.DictReader((public_data / "inrush" / "reference_cases.csv").read_text().splitlines()):
        request = {
            "transformer": {"connection": case["topology"]}
            | {name: float(case[c]) for name, c in COLUMNS.items()},
            "residual_flux_pu": [float(case[f"flux_{phase}"]) for phase in "abc"],
            "closing_angle_deg": float(case["angle_deg"]),
            "pole_delay_deg": [float(case[f"delay_{phase}_deg"]) for phase in "abc"],
        }
        answer = client.post("/v1/inrush/simulate", json=request).json()
        assert answer.get("phase_peak_pu") == pytest.approx(
            [float(case[f"peak_{p}"]) for p in "abc"], abs=0.01, rel=0.005
        ), (case, answer)
