"""Audacity's label files: a line for each label, with its start, its end and its text between tabs."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

from trafolens.errors import InputError
from trafolens.oltc.results import Classification
from trafolens.oltc.states import SEQUENCE, STATES, Label, State
from trafolens.readers.text import decoded

_SPELLINGS = {state.replace("_", ""): state for state in STATES}
_SPELLINGS |= {str(number): state for number, state in enumerate(STATES, 1)}
# Audacity writes the locale's decimal mark; a spreadsheet or an editor may have changed the tabs.
_NUMBER = r'"?(\d+(?:[.,]\d*)?(?:[eE][+-]?\d+)?|[.,]\d+)"?'
_LINE = re.compile(rf"{_NUMBER}(?:\s*[;|]\s*|,?\s+|,){_NUMBER}(?:[\s;,|]+(.*))?")
_HEADING = re.compile(r'(?!.*[\t;,]"?\d+[.,]\d+"?[\t;,])"?[^\W\d].*')
# A backslash starts the frequency range of the label above, and # a comment, unless as in #VALUE! or #N/A.
_NO_LABEL = re.compile(r"\\|#(?!(?:N/[AV]|[A-Z/0]+[!?]|#+)[\t;,])")
# Rounded times may overlap by a hair.
_SLACK_S = 0.02


def write_labels(answer: Classification) -> str:
    """Return the events as a label file, to be corrected in Audacity."""
    events = (event for operation in answer.operations for event in operation.events)
    return "".join(f"{event.start_s:.6f}\t{event.end_s:.6f}\t{event.state}\n" for event in events)


def _label(line: str) -> Label:
    match = _LINE.fullmatch(line) if len(line) < 200 else None
    if match is None:
        raise ValueError("Write the start and end in seconds and the state, with tabs between them.")
    start_s, end_s = (float(number.replace(",", ".")) for number in match.group(1, 2))
    state = _SPELLINGS.get("".join(filter(str.isalnum, (match[3] or "").casefold())))
    if state is None:
        raise ValueError(f"{match[3] or ''!r} is no state. Use: {', '.join(SEQUENCE)}.")
    if state != "idle" and not start_s < end_s < math.inf:
        raise ValueError("The label must end after it starts. Drag it over the whole event.")
    return Label(state, start_s, end_s)


def read_labels(content: bytes, name: str) -> list[Label]:
    """Read the events of a label file, in order. `name` is for messages."""
    text = decoded(content)
    labels: list[Label] = []
    for number, line in enumerate((line.strip(" \t\ufeff\x1a;,") for line in text.splitlines()), 1):
        # Words before any label are a heading.
        if not line or _NO_LABEL.match(line) or (not labels and _HEADING.fullmatch(line)):
            continue
        try:
            labels.append(_label(line))
        except ValueError as error:
            raise InputError(f"{name}, line {number}: {error}", "dataset") from None
    if text.strip() and not labels:
        raise InputError(f"{name} holds no labels. Export them from Audacity as text.", "dataset")
    return checked_labels(labels, name)


def checked_labels(labels: Iterable[Label], name: str) -> list[Label]:
    """Return the events in order, without repeats, refusing any that overlap."""
    events = sorted({label for label in labels if label.state != "idle"}, key=lambda label: label.start_s)
    for earlier, later in pairwise(events):
        if later.start_s < earlier.end_s - _SLACK_S:
            raise InputError(f"{name}: two labels overlap at {later.start_s:.2f} s. Shorten one.", "dataset")
    return events


def group_operations(labels: Iterable[Label], longest_s: float) -> list[list[Label]]:
    """Split labels into operations: a new one begins when the motor starts, or after the last has ended."""
    ended: tuple[State, ...] = ("motor_stop", "braking")
    groups: list[list[Label]] = []
    for label in labels:
        last = groups[-1][-1].state if groups else None
        restarts = label.state == "motor_start" != last or (last in ended and label.state not in ended)
        if not groups or restarts or label.end_s - groups[-1][0].start_s > longest_s:
            groups.append([])
        groups[-1].append(label)
    return groups
