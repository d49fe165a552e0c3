"""How well tap changes are found, timed and judged, beside the published CNN.

Everything is measured on the composites' test/ and faulty/ folders, in noise that training left out. The
first run trains four site models and four baselines, which takes about ten CPU minutes.
"""

import csv
import io
from collections import Counter, defaultdict

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import oltc_data as data
from benchmarks.measuring import print_table
from benchmarks.oltc_baseline import baseline
from trafolens.oltc.condition import novelty
from trafolens.oltc.model.scoring import Score
from trafolens.oltc.simulation.sounds import add_at, unit_power
from trafolens.oltc.sound.features import CENTRES_HZ, RATE_HZ, mel_power
from trafolens.oltc.states import SEQUENCE


def operations(predictor, samples):
    return predictor.classify(io.BytesIO(data.wav(samples))).operations


def verdict(found):
    return found[0].condition.verdict if len(found) == 1 else "not found"


def events_and_verdicts(bundled, sites):
    scores, verdicts = defaultdict(Score), defaultdict(Counter)
    with (data.DATA / "composite" / "index.csv").open() as index:
        faults = {row["file"]: row["condition"] for row in csv.DictReader(index)}
    for unit, site in sites.items():
        published = baseline(unit)
        names = [fault for file, fault in sorted(faults.items()) if file.startswith(f"{unit}/faulty")]
        for condition, snr_db in data.CONDITIONS.items():
            for samples, labels in data.in_condition(unit, "test", snr_db):
                answers = {"Site": operations(site, samples), "Bundled": operations(bundled, samples)}
                events = {name: [e for one in found for e in one.events] for name, found in answers.items()}
                for name, found in (events | {"Published CNN": published.events(data.wav(samples))}).items():
                    scores[name, condition].add(found, labels, len(samples) / RATE_HZ)
                verdicts["healthy", condition][verdict(answers["Site"])] += 1
            faulty = list(data.in_condition(unit, "faulty", snr_db))
            for fault, (samples, _) in zip(np.repeat(names, len(faulty) // len(names)), faulty, strict=True):
                judged = verdict(operations(site, samples))
                verdicts["faulty", condition][judged] += 1
                verdicts[fault, condition][judged] += 1

    def table(title, names, cell):
        rows = [[name, *(cell(name, condition) for condition in data.CONDITIONS)] for name in names]
        print_table(["", *data.CONDITIONS], rows, title)

    def shares(*key):
        return ", ".join(f"{verdicts[key][one]}" for one in ("abnormal", "unknown", "not found", "normal"))

    models = ["Site", "Bundled", "Published CNN"]
    table("Event F1", models, lambda *key: f"{scores[key].event_f1:.3f}")
    table(
        "Missed and false events",
        models,
        lambda *key: f"{scores[key].errors} / {scores[key].labelled.total()}",
    )
    table("Accuracy on 10 ms frames", models, lambda *key: f"{scores[key].frame_accuracy:.4f}")
    table("Site recall", SEQUENCE, lambda state, condition: f"{scores['Site', condition].recall[state]:.3f}")
    table("Site verdicts: abnormal, unknown, not found, normal", ["healthy", "faulty", *names], shares)


def noise_minute(rng, impulses):
    """Return a minute of left-out backgrounds in turn, with so many doors, barks and clicks."""
    parts = [data.left_out()[index] for index in rng.integers(len(data.left_out()), size=3)]
    track = np.concatenate([unit_power(data.looped(part, 20 * RATE_HZ, rng)) for part in parts])
    for time_s in rng.uniform(0, 60, impulses):
        impulse = data.left_out(impulses=True)[rng.integers(len(data.left_out(impulses=True)))]
        add_at(track, impulse / np.abs(impulse).max() * 10 ** rng.uniform(0.5, 2), time_s)
    return track


def false_operations(predictors):
    rng, rows = np.random.default_rng(2), []
    for impulses in (0, 6, 30):
        counts = Counter()
        for _ in range(12):
            track = np.concatenate([noise_minute(rng, impulses) for _ in range(5)])
            counts.update({name: len(operations(predictor, track)) for name, predictor in predictors.items()})
        rows.append([impulses, *(counts[name] for name in predictors)])
    print_table(["Impulses a minute", *predictors], rows, "False operations in an hour of noise")


def motor_novelty():
    """Learn from the healthy motors of train/, and score test/. Most were recorded at 16 kHz."""
    bands = int(np.searchsorted(CENTRES_HZ, 8000)) // 2 * 2

    def powers(pattern):
        paths = sorted((data.DATA / "motors").glob(pattern))
        return {path.name: mel_power(unit_power(data.sound(path)))[:, :bands] for path in paths}

    healthy, tested = powers("train/healthy*.flac").values(), powers("test/*.flac")
    predictor = novelty.learn_predictor(list(healthy))

    def described(power):
        return novelty.describe(power.mean(axis=0), novelty.roughness_db(predictor, power))

    known = np.array([described(power) for power in healthy])
    scores = [novelty.excess_db(known, described(power)) for power in tested.values()]
    faulty = [not name.startswith("healthy") for name in tested]
    auc = roc_auc_score(faulty, scores)
    print(f"Novelty AUC on {len(faulty)} real motors, {sum(faulty)} of them faulty: {auc:.3f}")


def main():
    bundled, sites = data.bundled_predictor(), {unit: data.site_predictor(unit) for unit in data.UNITS}
    events_and_verdicts(bundled, sites)
    false_operations({"bundled": bundled} | sites)
    motor_novelty()


if __name__ == "__main__":
    main()
