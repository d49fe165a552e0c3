"""FLIR files against ExifTool, and matrices as camera software exports them."""

import io
import json
import struct
import subprocess
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from tests.support.places import program
from trafolens.errors import InputError
from trafolens.infrared.inspection import InfraredRequest, inspect, read_thermogram

MATRIX_C = np.random.default_rng(0).uniform(-5, 60, (6, 8)).round(3)
FRAME = pd.DataFrame(MATRIX_C)


def read(content, **request):
    return read_thermogram(InfraredRequest(**request), content).temperature_c


@pytest.fixture(scope="module")
def e40(public_data):
    return (public_data / "infrared" / "FLIR_E40.jpg").read_bytes()


def test_the_centre_of_the_e40_sample(e40):
    assert read(e40)[60, 80] == pytest.approx(20.9, abs=0.05)


@pytest.mark.parametrize("name", ["FLIR_E40.jpg", "FLIR_T640.jpg", "ax8.jpg", "flir_example.jpg"])
def test_agrees_with_what_exiftool_extracts(public_data, name):
    path = public_data / "infrared" / name

    def exiftool(*options):
        return subprocess.run([program("exiftool"), *options, path], capture_output=True, check=True).stdout

    [tags] = json.loads(exiftool("-json", "-n"))
    counts = np.asarray(Image.open(io.BytesIO(exiftool("-b", "-RawThermalImage"))), dtype=np.uint16)
    counts = counts.byteswap() if tags["RawThermalImageType"] == "PNG" else counts
    r1, r2, b, f, offset = (float(tags[f"Planck{key}"]) for key in ("R1", "R2", "B", "F", "O"))
    black_body_c = b / np.log(r1 / (r2 * (counts.astype(float) + offset)) + f) - 273.15
    # This leaves out the air, which takes about 1 % of the difference from its own temperature, and a window.
    slack_k = 0.02 + 0.015 * np.abs(black_body_c - tags["AtmosphericTemperature"])
    slack_k += 1.1 * (1 - tags["IRWindowTransmission"]) * np.abs(black_body_c - tags["IRWindowTemperature"])
    assert (np.abs(read(path.read_bytes(), emissivity=1) - black_body_c) <= slack_k).all()
    camera = read_thermogram(InfraredRequest(), path.read_bytes()).camera
    assert (camera.emissivity, camera.reflected_c) == pytest.approx(
        (tags["Emissivity"], tags["ReflectedApparentTemperature"]), abs=0.01
    )


def test_a_lower_emissivity_widens_the_difference_from_the_reflection(e40):
    usual_k, shiny_k = (read(e40, emissivity=e, reflected_c=20).max() - 20 for e in (1, 0.5))
    assert shiny_k == pytest.approx(2 * usual_k, rel=0.04)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
def test_a_photo_is_refused_with_the_reason(client, form):
    Image.new("RGB", (32, 32), "red").save(photo := io.BytesIO(), form)
    response = client.post("/v1/thermal/infrared", content=photo.getvalue())
    assert response.status_code == 422
    assert "colours, not temperatures" in response.json()["detail"]


def test_a_file_cut_short_is_refused(e40):
    with pytest.raises(InputError, match="cut short"):
        read(e40[:20_000])


def test_damage_to_a_flir_file_gives_temperatures_or_a_clear_error(public_data):
    random, outcomes = np.random.default_rng(0), set()
    for name in ("FLIR_E40.jpg", "ax8.jpg"):
        whole = (public_data / "infrared" / name).read_bytes()
        start = whole.index(b"FFF\0") - 12
        for _ in range(150):
            damaged = np.frombuffer(whole, np.uint8).copy()
            damaged[start + random.integers(0, random.choice([64, 600, 5_000]), 12)] = random.integers(
                0, 256, 12
            )
            try:
                request = InfraredRequest()
                outcomes.add(np.isfinite(inspect(read_thermogram(request, damaged.tobytes()), request).max_c))
            except InputError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}


def exports():
    plain = FRAME.to_csv(header=False, index=False)
    yield plain
    yield FRAME.to_csv()
    yield FRAME.to_csv(header=False, index=False, sep=";", decimal=",")
    yield FRAME.to_csv(header=False, index=False, sep="\t", decimal=",")
    yield FRAME.to_csv(header=False, index=False, sep=" ")
    yield "File:,IR_1.jpg\n\nEmissivity:,0.95\n\nFrame 1," + plain.replace("\n", "\n,").rstrip(",")
    yield "Temperatures in °F\n" + (FRAME * 1.8 + 32).to_csv(header=False, index=False)
    fahrenheit = (FRAME * 1.8 + 32).to_csv(header=False, index=False)
    yield from ("Unit:,F\n" + fahrenheit, "Temp ºF\n" + fahrenheit, fahrenheit + "Temperature (F)\n")
    yield (FRAME * 1.8 + 32).to_csv(index_label="°F")
    yield FRAME.rename(index=lambda y: y + 50, columns=lambda x: x + 100).to_csv()
    FRAME.to_excel(workbook := io.BytesIO(), engine="xlsxwriter")
    yield workbook.getvalue()


@pytest.mark.parametrize("content", list(exports()), ids=range(13))
def test_a_matrix_saved_any_way_gives_the_same(content):
    np.testing.assert_allclose(read(content if isinstance(content, bytes) else content.encode()), MATRIX_C)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ((FRAME + 273.15).to_csv(), "kelvin"),
        ("0,255,3\n7,9,9\n8,8,8", "grey levels"),
        ("21,22,25\n21,>150,22\n21,22,20", "Only a bound of 150"),
        ("21,>150,25\n21,23,22\n21,22,20", "Row 1 of the matrix, column 2"),
        ("21,22,>150\n" * 3, "Only a bound of 150"),
        ("21,24,25\n" * 12 + "21,24,77,25\n", "Row 13 of the matrix is longer"),
        ("21,4,21,7,22,0,22,3\n" * 4, "Commas seem to part both"),
        ("".join(f"{x},{y},21.5\n" for x in range(4) for y in range(4)), "list of x, y and temperature"),
        ("Reflections: 68 °F\nUnit: °C\n" + FRAME.to_csv(), "both C and F"),
        ("Dear colleague", "neither"),
    ],
)
def test_a_doubtful_matrix_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        read(text.encode())


def test_masked_pixels_keep_the_others_in_their_places():
    masked = FRAME.copy()
    masked.iloc[:2, 3:] = masked.iloc[-1, 3:] = masked.iloc[:, 4] = np.nan
    np.testing.assert_allclose(read(masked.to_csv(header=False, index=False).encode()), masked)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.sampled_from(["", "0", "1", "2", "21.5", "80", "2,5", "1e99", "x", '"']), max_size=6),
        max_size=6,
    ),
    st.sampled_from(",; "),
)
def test_any_text_gives_findings_or_a_clear_error(rows, separator):
    with suppress(InputError):
        request = InfraredRequest(air_c=10)
        found = inspect(read_thermogram(request, "\n".join(map(separator.join, rows)).encode()), request)
        assert found.min_c <= found.max_c


def test_a_reflection_in_kelvin_by_mistake_is_asked_about(e40):
    start = e40.index(struct.pack("<f", 0.95))
    mistaken = e40[: start + 8] + struct.pack("<f", 298 + 273.15) + e40[start + 12 :]
    with pytest.raises(InputError, match="reflected_c"):
        read(mistaken)
    assert read(mistaken, reflected_c=21) == pytest.approx(read(e40, reflected_c=21))


def test_another_makers_picture_is_refused_by_name(client):
    tags = Image.Exif()
    tags[ExifTags.Base.Make] = "DJI"
    Image.new("RGB", (32, 32), "red").save(photo := io.BytesIO(), "JPEG", exif=tags)
    assert "DJI" in client.post("/v1/thermal/infrared", content=photo.getvalue()).json()["detail"]


def test_a_matrix_under_a_bracketed_title_is_not_taken_for_json(client):
    text = "[Settings]\nVersion=3\n\n[Data]\n" + FRAME.to_csv(sep="\t", header=False, index=False)
    response = client.post("/v1/thermal/infrared", content=text)
    assert response.status_code == 200, response.text
    assert response.json() == client.post("/v1/thermal/infrared", content=text.split("[Data]\n")[1]).json()


def test_readings_are_not_taken_for_a_picture():
    with pytest.raises(InputError, match="historian's readings"):
        read(b"load_pu,ambient_c,top_oil_c\n" + b"0.5,20,45\n" * 10)
