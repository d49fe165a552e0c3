"""A closing's pole instants and peaks, from its COMTRADE record."""

import math
from dataclasses import dataclass

import numpy as np

from trafolens.errors import InputError
from trafolens.inrush import limits
from trafolens.inrush.calibration.currents import check_balance, check_inrush, check_unclipped, crest_pu
from trafolens.inrush.calibration.instants import even_samples, find_connection, live_span
from trafolens.inrush.calibration.requests import RecordOptions
from trafolens.inrush.flux.remanence import check_source, cycles_of, gapless, gapless_volts, kind_of
from trafolens.inrush.physics.circuit import Array, Circuit
from trafolens.inrush.physics.simulator import FINE
from trafolens.readers.comtrade.phases import (
    Triple,
    amperes_per_unit,
    find_currents,
    find_triples,
    listing,
    named_currents,
    named_triple,
    volts_per_unit,
)
from trafolens.readers.comtrade.record import Record

NO_CLOSING = "This record holds no closing"
_SECONDARY_VOLTS = 400
# Current transformers often saturate after these, when the peak has long been read.
_FIRST_CYCLES = 1.25


@dataclass(frozen=True)
class RecordedClosing:
    """What the record of an energisation shows.

    Attributes:
        pole_delay_deg: A pole that closes without voltage across it shows with the pole before it.
        angle_error_deg: One standard deviation.
        voltage_pu: The source's, unless the record has secondary volts.
    """

    closing_angle_deg: float
    pole_delay_deg: list[float]
    angle_error_deg: float
    peak_current_pu: float
    voltage_pu: float | None
    channels: list[str]
    currents: list[str]


def recorded_closing(record: Record, circuit: Circuit, options: RecordOptions) -> RecordedClosing:
    """Read an energisation, by default from the one set of voltages that comes alive."""
    if (rated_a := circuit.amperes(1)) is None:
        raise InputError("A record's amperes need rated_mva and rated_kv. Add them.", "transformer.rated_mva")
    cycle = cycles_of(record, NO_CLOSING)
    triple, volts, span = _energised_voltages(record, cycle, options.channels)
    voltages = kind_of(triple, options.voltages)
    if voltages == "phase_to_phase" and circuit.grounded:
        raise InputError("Only voltages to ground show each pole of a grounded wye. Name those.", "channels")
    amperes, ct_ratio = _currents(record, options.currents), options.ct_ratio
    factors = [(amperes_per_unit(c) or 1) * (ct_ratio or c.to_primary) / rated_a for c in amperes.channels]
    recorded_pu = np.array([gapless(record, c) * f for c, f in zip(amperes.channels, factors, strict=True)])
    even = even_samples(cycle, span)
    current_pu = np.array([np.interp(even, cycle, row) for row in recorded_pu])
    current_pu -= np.median(current_pu[:, even < span[0] - 0.1], axis=1, keepdims=True)
    check_unclipped(cycle, recorded_pu)
    if np.abs(current_pu).max() > limits.PEAK_PU:
        raise InputError(f"The currents pass {limits.PEAK_PU} pu. Check their ratio and the rating.", "file")

    found = find_connection(cycle, volts, even, current_pu)
    check_source(found.rotation, record.frequency_hz, circuit)
    is_between = voltages == "phase_to_phase"
    primary_v = found.amplitude * triple.channels[0].to_primary / (math.sqrt(3) if is_between else 1)
    knows_ratio = ct_ratio is not None or amperes.channels[0].to_primary != 1
    voltage_pu = _voltage_pu(primary_v, circuit, knows_ratio)
    at, angle_deg = found.cycle, found.angle_deg + is_between * circuit.pair_lag_deg[0]
    if is_between:
        # A voltage between two phases joins the source with the later of their poles.
        at, angle_deg = (np.minimum(values, np.roll(values, 1)) for values in (at, angle_deg))
    kept = even <= at.max() + FINE.cycles
    step_deg = 360 * (even[1] - even[0])
    peaks_pu = [crest_pu(row[kept], step_deg) for row in current_pu]
    check_balance(current_pu[:, even <= at.max() + _FIRST_CYCLES], step_deg, circuit, amperes.names)
    check_inrush(even, current_pu, at, max(peaks_pu))
    return RecordedClosing(
        closing_angle_deg=round(angle_deg.min() % 360, 1) % 360,
        pole_delay_deg=(angle_deg - angle_deg.min()).round(1).tolist(),
        angle_error_deg=round(found.error_deg, 1),
        peak_current_pu=min(max(peaks_pu), limits.PEAK_PU),
        voltage_pu=voltage_pu,
        channels=triple.names,
        currents=amperes.names,
    )


def _energised_voltages(
    record: Record, cycle: Array, channels: str | None
) -> tuple[Triple, Array, tuple[float, float]]:
    triples = find_triples(record) if channels is None else [named_triple(record, channels)]
    if not triples and len(volts := [c for c in record.channels if volts_per_unit(c)]) >= 3:
        raise InputError(f"Name the voltages of phases a, b and c. {listing(volts)}", "channels")
    found = []
    for triple in triples:
        values = np.array([gapless_volts(record, channel) for channel in triple.channels])
        if span := live_span(cycle, values):
            found.append((triple, values, span))
    if not found:
        raise InputError(
            f"{NO_CLOSING}: no three-phase voltage is dead for half a cycle and then live for three. Only "
            "voltages from the transformer's side of the breaker show when its poles closed.",
            "file",
        )
    if len(found) > 1:
        names = listing([channel for triple, _, _ in found for channel in triple.channels])
        raise InputError(
            f"Several sets of voltages come alive. Name the energised side's. {names}", "channels"
        )
    return found[0]


def _currents(record: Record, currents: str | None) -> Triple:
    triples = find_currents(record) if currents is None else [named_currents(record, currents)]
    if len(triples) != 1:
        amperes = [channel for channel in record.channels if amperes_per_unit(channel)]
        raise InputError(f"Name the three currents through the breaker. {listing(amperes)}", "currents")
    return triples[0]


def _voltage_pu(peak_v: float, circuit: Circuit, knows_ct_ratio: bool) -> float | None:
    """Compare the record's voltage with the rating, which also tells whether its amperes are primary."""
    line_kv = peak_v * math.sqrt(1.5) / 1000
    if 0.8 < (voltage_pu := line_kv / (circuit.rated_kv or math.inf)) < 1.2:
        return round(float(voltage_pu), 4)
    if 1000 * line_kv > _SECONDARY_VOLTS:
        raise InputError(
            f"The record's voltages are {line_kv:.3g} kV between phases, and the unit's "
            f"{circuit.rated_kv:g} kV. Name those of the energised side, or correct the rating.",
            "channels",
        )
    if not knows_ct_ratio:
        raise InputError(
            "The record holds secondary volts and states no ratio. Give the current transformers', such as "
            "80 for 400/5, or 1 if its amperes are primary.",
            "ct_ratio",
        )
    return None
