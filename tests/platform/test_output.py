import json
import os
import subprocess

from tests.support.places import EXAMPLES, TRAFOLENS


def printed_in_latin_1(*arguments):
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    return subprocess.run([TRAFOLENS, *arguments], env=environment, capture_output=True, check=True).stdout


def test_json_is_utf8_whatever_the_terminal_takes():
    answer = printed_in_latin_1("oil", "history", EXAMPLES / "oil_tests_simulated.csv", "--json")
    assert "Tan δ at 90 °C (%)" in json.loads(answer.decode())["columns"]


def test_a_letter_that_the_terminal_lacks_does_not_end_a_command(tmp_path):
    (tmp_path / "oil.csv").write_text("Unit,Date,Water (ppm)\nТ-1,2024-05-14,45\n", encoding="utf-8")
    assert rb"\u0422-1" in printed_in_latin_1("oil", "history", tmp_path / "oil.csv")
