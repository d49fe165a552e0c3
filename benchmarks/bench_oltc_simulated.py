"""What the composites cannot show, on simulated units: transfer times, more faults, and kinds of step.

Each unit's fingerprint comes from six unlabelled operations, heard by the bundled network.
"""

from collections import Counter, defaultdict

import numpy as np

from benchmarks import oltc_data as data
from benchmarks.measuring import print_table
from trafolens.oltc.condition.fingerprint import learn_fingerprint
from trafolens.oltc.condition.verdict import describe_operation
from trafolens.oltc.demo import in_substation
from trafolens.oltc.simulation.mechanism import FAULTS, random_unit, simulate_operation
from trafolens.oltc.sound.listening import signatures_in
from trafolens.oltc.steps import parse_steps

UNITS = 40
USUAL, *OTHER_STEPS = (
    parse_steps(positions, previous)[0]
    for previous, positions in [("2", "3,4"), ("3", "4,5"), ("6", "5,4"), ("4", "3,4"), ("7", "8,9a")]
)
VERDICTS = ("abnormal", "unknown", "not found", "normal")


def main():
    hearing, verdicts, errors_ms = data.bundled_predictor().hearing, defaultdict(Counter), []
    for seed in range(3000, 3000 + UNITS):
        rng = np.random.default_rng(seed)
        unit = random_unit(rng)

        def heard(step, fault=None, unit=unit, rng=rng):
            truth = simulate_operation(unit, rng, step, fault)
            return truth, signatures_in(hearing, in_substation(truth, rng))

        steps = [USUAL] * 6 + OTHER_STEPS * 4
        fingerprint = learn_fingerprint([(one, step) for step in steps for one in heard(step)[1]])
        cases = [("healthy", USUAL, None)] * 4 + [
            ("healthy, other steps", step, None) for step in OTHER_STEPS
        ]
        for name, step, fault in cases + [(fault, USUAL, fault) for fault in FAULTS]:
            truth, signatures = heard(step, fault)
            found = describe_operation(signatures[0], fingerprint, step) if signatures else None
            verdicts[name][found.condition.verdict if found else "not found"] += 1
            if found and name == "healthy":
                errors_ms.append(abs((found.diverter_transfer_ms or np.inf) - truth.transfer_ms))
    rows = [[name, *(counts[verdict] for verdict in VERDICTS)] for name, counts in verdicts.items()]
    print_table(["Simulated", *VERDICTS], rows, f"{UNITS} units, hum 20 dB below the operation")
    within = ", ".join(f"{np.mean(np.array(errors_ms) <= ms):.0%} within {ms} ms" for ms in (2, 20))
    print(f"Diverter transfer of {len(errors_ms)} healthy operations: {within}.")


if __name__ == "__main__":
    main()
