"""Stalls, run-ons, cut recordings and added sounds, edited into healthy operations.

The units are the composites' test/ folders and simulated ones. The noise is what training left out.
"""

import io
from collections import Counter, defaultdict

import numpy as np

from benchmarks import oltc_data as data
from benchmarks.measuring import print_table
from tests.oltc import edits
from tests.oltc.material import with_reference
from trafolens.oltc.demo import in_substation
from trafolens.oltc.simulation.mechanism import random_unit, simulate_operation

SIMULATED_UNITS = 16
CONDITIONS = {"Quiet": None, "Noise 10 dB": 10, "Noise 0 dB": 0}
STAGES = (
    "Stall after the start",
    "Stall after the Geneva drive",
    "Stall after the selector",
    "Stall after the diverter",
)
ADDED = {"Squeal": edits.with_squeal, "Grinding": edits.with_grinding, "Arcing": edits.with_arcing}


def cases(recordings, rng, ways):
    """Yield each case's name and sound, the recording it was made from, and whether it needs a reference."""
    for stage, name in enumerate(STAGES):
        for way in rng.permutation(edits.STALLS)[:ways]:
            samples, labels = source = recordings[rng.integers(len(recordings))]
            yield (
                name,
                edits.stalled(samples, labels, edits.stall_time_s(labels, stage, rng), way, rng),
                source,
                False,
            )
        yield "Cut short", samples[: edits.at(edits.stall_time_s(labels, stage, rng))], source, False
    for samples, labels in recordings[:ways]:
        source = samples, labels
        yield "Run-on", edits.run_on(samples, labels, rng.integers(2, 4)), source, False
        yield "Healthy", samples, source, False
        yield "Healthy, 3 % slower", edits.slower(samples), source, True
        yield "Healthy, microphone moved", edits.microphone_moved(samples, rng), source, True
        for name, add in ADDED.items():
            yield name, add(samples, labels, rng), source, True


def in_noise(track, source, snr_db, rng):
    """Add noise at a ratio taken over the whole healthy operation."""
    if snr_db is None:
        return track
    samples, labels = source
    noise = data.looped(data.left_out()[rng.integers(len(data.left_out()))], len(track), rng)
    level = edits.rms(samples[edits.at(labels[0].start_s) : edits.at(labels[-1].end_s)])
    return track + noise * np.float32(level / edits.rms(noise) * 10 ** (-snr_db / 20))


def tally(counts, models, recordings, conditions, rng, ways):
    for condition in conditions:
        for name, track, source, needs_reference in cases(recordings, rng, ways):
            content = data.wav(in_noise(track, source, CONDITIONS[condition], rng))
            for model, predictor in models.items():
                if predictor.fingerprint or not needs_reference:
                    answer = predictor.classify(io.BytesIO(content))
                    counts[model][name][condition, "all"] += 1
                    counts[model][name][condition] += any(
                        o.condition.verdict == "abnormal" for o in answer.operations
                    )


def show(counts, conditions, units):
    for model, names in counts.items():
        rows = [[name, *(f"{own[c]} / {own[c, 'all']}" for c in conditions)] for name, own in names.items()]
        print_table(["Judged abnormal", *conditions], rows, f"{model}, {units}")


def simulated(bundled, seeds, conditions):
    counts = defaultdict(lambda: defaultdict(Counter))
    for seed in seeds:
        rng = np.random.default_rng(seed)
        unit = random_unit(rng)
        truths = [simulate_operation(unit, rng) for _ in range(8)]
        recordings = [(in_substation(truth, rng), truth.labels) for truth in truths]
        models = {
            "Reference without labels": with_reference([samples for samples, _ in recordings[2:]]),
            "Bundled": bundled,
        }
        tally(counts, models, recordings[:2], conditions, rng, ways=2)
    show(counts, conditions, f"{len(seeds)} simulated units")


def composites(bundled):
    counts, errors_ms = defaultdict(lambda: defaultdict(Counter)), defaultdict(list)
    for number, unit in enumerate(data.UNITS):
        rng, recordings, site = (
            np.random.default_rng(120 + number),
            data.recordings(unit, "test"),
            data.site_predictor(unit),
        )
        tally(counts, {"Site model": site, "Bundled": bundled}, recordings, CONDITIONS, rng, ways=5)
        for condition, snr_db in CONDITIONS.items():
            for samples, labels in recordings:
                found = site.classify(
                    io.BytesIO(data.wav(in_noise(samples, (samples, labels), snr_db, rng)))
                ).operations
                # A composite's label ends 80 ms after its last impact.
                true_ms = 1000 * (labels[3].end_s - labels[3].start_s) - 80
                errors_ms[condition].append(
                    abs(((found and found[0].diverter_transfer_ms) or np.inf) - true_ms)
                )
    show(counts, CONDITIONS, "4 composites")
    within = [f"{(np.array(errors) <= 2).sum()} / {len(errors)}" for errors in errors_ms.values()]
    print_table(["Composites", *CONDITIONS], [["Transfer time within 2 ms", *within]])


def main():
    bundled = data.bundled_predictor()
    composites(bundled)
    simulated(bundled, range(7000, 7000 + SIMULATED_UNITS), ["Quiet", "Noise 10 dB"])


if __name__ == "__main__":
    main()
