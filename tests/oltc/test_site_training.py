"""From an upload to a site model that serves."""

import json

import numpy as np
import pytest

from tests.oltc.material import label_text, operation, site_files, wav, zipped
from tests.support.apps import train
from trafolens.oltc.model.scoring import Score
from trafolens.oltc.report.labels import read_labels
from trafolens.oltc.simulation import background
from trafolens.oltc.sound.features import RATE_HZ
from trafolens.oltc.states import Label
from trafolens.registry.folder import Registry


def answered(client, model, content, **query):
    response = client.post("/v1/oltc/classify", content=content, params={"model": model, **query})
    assert response.status_code == 200, response.text
    return response.json()


def verdict(client, model, samples, **query):
    [found] = answered(client, model, wav(samples), **query)["operations"]
    return found["condition"]["verdict"]


def test_six_composite_operations_make_a_good_site_model(client, public_data):
    folder = public_data / "oltc" / "composite" / "unit1"
    files = {path.name: path.read_bytes() for path in (folder / "train").iterdir()}
    job = train(client, "oltc", "composite", zipped(files), steps=100)
    assert (job["promoted"], job["metrics"]["healthy_references"]) == (True, {"any step": 6})
    score, verdicts = Score(), {"test": [], "faulty": []}
    for path in [*folder.glob("test/*.flac"), *folder.glob("faulty/*.flac")]:
        answer = answered(client, "composite", path.read_bytes())
        [found] = answer["operations"]
        verdicts[path.parent.name].append(found["condition"]["verdict"])
        if path.parent.name == "test":
            events = [Label(event["state"], event["start_s"], event["end_s"]) for event in found["events"]]
            score.add(
                events,
                read_labels(path.with_suffix(".txt").read_bytes(), ""),
                answer["recording"]["duration_s"],
            )
    assert min(score.event_f1, score.frame_accuracy) >= 0.99
    assert verdicts == {"test": ["normal"] * 8, "faulty": ["abnormal"] * 4}


def test_one_seed_gives_one_model_and_background_recordings_are_used(client):
    hum = wav(background.core_hum(np.random.default_rng(0), 5 * RATE_HZ))
    upload = zipped(site_files(range(4)) | {"yard.wav": hum})
    jobs = [train(client, "oltc", name, upload, steps=8) for name in ("one", "two")]
    assert jobs[0]["metrics"]["background_recordings"] == ["yard.wav"]
    registry = Registry(client.settings.registry_dir)
    one, two = (registry.manifest("oltc", *job["model"].values()).sha256 for job in jobs)
    assert one == two

    sounds, labels = [], []
    for samples, truth in map(operation, range(10, 20)):
        shift_s = sum(map(len, sounds)) / RATE_HZ
        labels += [Label(one.state, one.start_s + shift_s, one.end_s + shift_s) for one in truth.labels]
        sounds.append(samples)
    session = {"session.wav": wav(np.concatenate(sounds)), "session.txt": label_text(labels)}
    later = train(client, "oltc", "one", zipped(session), steps=8)
    assert later["metrics"]["healthy_references"] == {"any step": 10}
    assert "Event F1 in noise" in later["reason"]
    assert "on 2 cases that neither has seen" in later["reason"]


def test_unlabelled_recordings_teach_the_fingerprint_alone(client):
    positions = "file,from,to\n" + "".join(f"op{number}.wav,3,4\n" for number in range(6))
    files = (
        site_files(range(5), labelled=False)
        | site_files([5], False, "slow_run")
        | {"positions.csv": positions}
    )
    job = train(client, "oltc", "plain", zipped(files))
    assert job["metrics"]["healthy_references"] == {"raise to even": 5}
    assert "run time" in json.dumps(job["metrics"]["left_out_as_unlike_the_rest"]["op5.wav at 1.2 s"])
    assert verdict(client, "plain", operation(9)[0], positions="5,6") == "normal"
    assert verdict(client, "plain", operation(9, "slow_diverter")[0], positions="5,6") == "abnormal"
    assert verdict(client, "plain", operation(9, "slow_diverter")[0], positions="6,5") == "unknown"
    assert verdict(client, "plain", operation(9)[0], positions="5,6,7") == "unknown"

    worn = train(client, "oltc", "plain", zipped(site_files(range(20, 24), False, "no_braking")))
    assert not worn["promoted"]
    assert "4 of the 4 new operations have changed" in worn["reason"]


@pytest.mark.parametrize(
    ("upload", "words"),
    [
        (lambda: b"h2,ch4\n1,2\n", "not a readable zip"),
        (lambda: zipped({"notes.txt": "none"}), "holds no recordings"),
        (lambda: zipped(site_files([0])), "One operation is labelled"),
        (lambda: zipped(site_files([0, 1], labelled=False)), "2 operations were heard"),
        (
            lambda: zipped(site_files([0, 1]) | {"op1.wav": b"junk"}),
            "op1.wav: This is not a readable recording",
        ),
        (
            lambda: zipped(site_files([0, 1]) | {"op1.wav": wav(operation()[0][:99_000])}),
            "op1.wav: It lasts 2.1 s",
        ),
    ],
)
def test_an_upload_that_cannot_teach_is_explained(client, upload, words):
    job = train(client, "oltc", "bad", upload())
    assert job["state"] == "failed"
    assert words in job["error"]
