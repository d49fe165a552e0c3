"""The OLTC recipes: a site model from an upload, and the bundled model from simulated units."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from trafolens.errors import InputError
from trafolens.oltc.condition import fingerprint
from trafolens.oltc.condition.verdict import differs, judge
from trafolens.oltc.model.kind import OltcParams
from trafolens.oltc.model.predictor import OltcPredictor
from trafolens.oltc.results import Condition
from trafolens.oltc.sound import stalls, timing
from trafolens.oltc.sound.listening import Hearing
from trafolens.registry.bundle import read_bundle
from trafolens.registry.folder import BUNDLED_DIR
from trafolens.registry.gate import Comparison
from trafolens.runtime import Network
from trafolens_training.oltc import bundled
from trafolens_training.oltc.checking import score_clips
from trafolens_training.oltc.fitting import Material, draw_batch, fit
from trafolens_training.oltc.healthy import Sample, cross_judged, fingerprint_of, healthy_samples
from trafolens_training.oltc.network import StateNetwork, network_files
from trafolens_training.oltc.stalls import train_stalls
from trafolens_training.oltc.timer import train_timer
from trafolens_training.oltc.tuning import Tuned, labelled_operations, operation_case, tune
from trafolens_training.oltc.upload import Source, unpack_upload
from trafolens_training.run import Progress, Run, Trained

_BUNDLED_CREDIT = "Simulated tap changers, and public recordings that the bundled model's card credits."
_COMPARED_OPERATIONS = 4


def _normal_share(conditions: Sequence[Condition]) -> float:
    return sum(condition.verdict == "normal" for condition in conditions) / max(len(conditions), 1)


def _against_active(
    run: Run[OltcParams], sources: Sequence[Source], samples: Sequence[Sample], judged: Sequence[Condition]
) -> tuple[list[str], Comparison | None]:
    """Have the active version judge the new operations, so that a fault does not become the reference."""
    if run.active is None:
        return [], None
    active, seen = OltcPredictor(run.active), set(run.active.manifest.case_hashes)
    new = [one for one in healthy_samples(sources, active.hearing, run.progress) if one.case not in seen]
    theirs = [judge(one.signature, active.fingerprint, one.step)[0] for one in new]
    ours = [condition for one, condition in zip(samples, judged, strict=True) if one.case not in seen]
    failed = []
    changed = sum(differs(one.signature, active.fingerprint, one.step) for one in new)
    if changed > len(new) / 3:
        failed.append(
            f"The active version finds that {changed} of the {len(new)} new operations have changed."
        )
    measure, scores = (
        "The share of healthy operations judged normal",
        (_normal_share(ours), _normal_share(theirs)),
    )
    return failed, Comparison(measure, *scores, True, len(ours), _COMPARED_OPERATIONS)


def _network(run: Run[OltcParams], sources: Sequence[Source]) -> Tuned:
    if any(source.labels for source in sources):
        return tune(sources, run.params, run.active, run.progress)
    kept = run.active or read_bundle(BUNDLED_DIR / "oltc")
    return Tuned({name: kept.files[name] for name in ("model.onnx", "weights.npy")}, {}, [], None)


def _train_site(run: Run[OltcParams], sources: Sequence[Source]) -> Trained:
    tuned, change_over = _network(run, sources), run.params.change_over_positions
    shipped = read_bundle(BUNDLED_DIR / "oltc").files
    files = tuned.files | {timing.FILE_NAME: shipped[timing.FILE_NAME]}
    run.progress(0.9, "learning the healthy fingerprint")
    # Without the network for stalls: a drive that is said to be healthy may well stop without a sound.
    samples = healthy_samples(sources, Hearing.of(files), run.progress)
    files[stalls.FILE_NAME] = shipped[stalls.FILE_NAME]
    judged = cross_judged(samples, change_over)
    odd = {
        one.name: own.findings for one, own in zip(samples, judged, strict=True) if own.verdict == "abnormal"
    }
    learned = fingerprint_of([one for one in samples if one.name not in odd], change_over)
    if not learned.references and not tuned.metrics:
        raise InputError(
            f"{len(samples)} operations were heard, and a fingerprint needs {fingerprint.LEAST_OPERATIONS} "
            "alike. Add recordings, or label them so that the model learns the unit.",
            "dataset",
        )
    failed, comparison = _against_active(run, sources, samples, judged)
    if len(odd) > len(samples) / 3:
        failed.append(
            f"{len(odd)} of {len(samples)} operations differ from the rest. Are all healthy, and of one unit?"
        )
    cases = [operation_case(s.digest(), n) for s in sources for n in range(len(labelled_operations(s)))]
    inherited = run.active.manifest.case_hashes if run.active and not tuned.metrics else []
    return Trained(
        files=files | {fingerprint.FILE_NAME: learned.model_dump_json().encode()},
        metrics=tuned.metrics
        | {
            "healthy_references": {reference.name: reference.operations for reference in learned.references},
            "left_out_as_unlike_the_rest": odd,
        },
        data_credit=f"The uploaded recordings, on top of: {_BUNDLED_CREDIT}",
        case_hashes=[*cases, *inherited, *(one.case for one in samples)],
        failed_checks=tuned.failed_checks + failed,
        comparison=tuned.comparison or comparison,
    )


def train(run: Run[OltcParams]) -> Trained:
    """Learn one unit: its events from labelled recordings, if any, and its healthy fingerprint from all."""
    with TemporaryDirectory() as folder:
        run.progress(0, "unpacking")
        return _train_site(run, unpack_upload(run.dataset_file, Path(folder)))


def train_bundled(data_dir: Path, progress: Progress) -> Trained:
    """Train the bundled model on simulated units, and score it on others."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    everything = bundled.bundled_material(data_dir, rng, lambda share: progress(0.1 * share, "simulating"))
    held_out, noises = everything.clips[: bundled.HELD_OUT_UNITS], everything.noises
    material, network = Material(everything.clips[bundled.HELD_OUT_UNITS :], noises), StateNetwork()
    fit(network, material, bundled.STEPS, 4e-3, rng, lambda share: progress(0.1 + 0.35 * share, "training"))
    files = network_files(network, draw_batch(material, rng)[0])
    model = Network(files["model.onnx"])
    metrics = {
        f"simulated_event_f1_at_{snr_db}_db": round(score_clips(model, held_out, noises, snr_db).event_f1, 4)
        for snr_db in (30, 10, 0)
    }
    files[timing.FILE_NAME], picked = train_timer(
        lambda share: progress(0.45 + 0.2 * share, "training the timer")
    )
    metrics["simulated_first_and_last_impact_found"] = round(picked, 4)
    files[stalls.FILE_NAME] = train_stalls(
        material,
        bundled.real_motors(data_dir),
        model,
        lambda share: progress(0.65 + 0.33 * share, "training the network for stalls"),
    )
    quiet = metrics["simulated_event_f1_at_30_db"]
    failed = [f"Its event F1 on simulated units is {quiet:.2f}."] if quiet < 0.85 else []
    return Trained(files, metrics, _BUNDLED_CREDIT, failed_checks=failed)
