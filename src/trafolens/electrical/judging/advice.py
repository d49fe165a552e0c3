"""What each cause is called, and what to do about it. The days are this product's policy."""

from typing import NamedTuple

from trafolens.electrical.results import Cause, Level

DAYS: dict[Level, int] = {"check": 30, "warning": 30, "critical": 1}


class Advice(NamedTuple):
    meaning: str
    action: str


_BUSHING = "Clean and dry the bushing, and measure C1 again at two voltages."
_TAPS = "Run the tap changer through its range, measure again, and record the dynamic resistance."
ADVICE: dict[Cause, Advice] = {
    "shorted_layers": Advice(
        "shorted layers, unless it is another bushing",
        f"{_BUSHING} If the rise holds, replace it. If it is another bushing, record that.",
    ),
    "bushing_losses": Advice(
        "water or ageing in the bushing", f"{_BUSHING} If it holds, plan to replace it."
    ),
    "bushing_surface": Advice(
        "a crack, a void or low oil", "Clean and dry the porcelain, check the oil level, and repeat the test."
    ),
    "winding_losses": Advice(
        "wet or dirty insulation",
        "Repeat it with clean bushings, test the oil's water, and measure the dielectric response.",
    ),
    "weak_insulation": Advice(
        "wet or dirty insulation",
        "Repeat it with a guard and a known temperature, and measure the power factor.",
    ),
    "core_ground": Advice(
        "a second ground on the core", "Measure the current in the core's ground lead, and sample the gases."
    ),
    "moved_winding": Advice(
        "a winding that has moved",
        "Measure each phase's leakage reactance, and the frequency response (SFRA).",
    ),
    "shorted_turns": Advice(
        "shorted turns",
        "Demagnetise the core, repeat the ratio and the exciting current, and sample the gases.",
    ),
    "wrong_ratio": Advice(
        "a tap changer out of step, or a wrong nameplate value",
        "Check the tap's position, and repeat the ratio.",
    ),
    "bad_joint": Advice(
        "a bad joint or lead",
        "Measure again at a higher current with the clamps moved, survey the terminals by infrared, "
        "and sample the gases.",
    ),
    "selector_contact": Advice("a selector contact", f"{_TAPS} Sample the oil that the selector is in."),
    "diverter_contact": Advice("one side of the diverter", f"{_TAPS} If it holds, inspect the diverter."),
    "reversing_switch": Advice("the reversing switch", f"{_TAPS} Sample the oil that the selector is in."),
    "tap_contacts": Advice("the tap changer's contacts", f"Check the test report. {_TAPS}"),
    "slip": Advice("", "Check it against the test report. If it was measured so, test again at once."),
    "unit_of_measure": Advice("", "Check the unit of measure against the test report."),
    "replaced_bushing": Advice(
        "",
        "If the bushing was replaced, record that. If it was not, measure it again soon.",
    ),
    "other_set_up": Advice(
        "", "Check the test report's connections and settings. If they are as before, test again."
    ),
    "unsteady": Advice("", "Repeat the test at the next outage."),
}
