"""How much of a day's power factors may be the weather's. Warmth and damp raise all insulations alike."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from statistics import median_low

from trafolens.electrical.judging.losses import is_plausible
from trafolens.electrical.judging.sheets import Sheet

_MOST = 2.0
# Without a past nothing shows that the day was unusual, so less is allowed for it.
_MOST_IN_A_FIRST_TEST = 1.5
# The most that a new bushing may have (IEC 60137).
_SOUND_PERCENT = 0.7

# For each day, how many times their usual power factors a unit's other parts read.
Witness = dict[date, float]


def by_weather(*moves: float, witness: float = 1) -> float:
    """Return how much of the rise that all sisters share may be the day's.

    Water can raise them all too. So a large rise counts only as far as the `witness` shares it: bushings
    are sealed from the windings' water, and the windings from theirs.

    Example:
        >>> by_weather(1.4), by_weather(3), by_weather(3, witness=1.6)
        (1.4, 1, 1.6)
    """
    return max(1, *(move if move <= _MOST else min(witness, _MOST) for move in moves))


def in_a_first_test(sisters: Collection[float]) -> float:
    """Return how much may be the day's where there is no past: what most sisters are high by."""
    return min(max(median_low(sisters) / _SOUND_PERCENT, 1), _MOST_IN_A_FIRST_TEST) if sisters else 1


def witness_of(groups: Iterable[Sequence[Sheet]]) -> Witness:
    """Return each day's move since the test before, of the bushings or of the windings."""
    found = Witness()
    for sheets in groups:
        last = dict[str, float]()
        for sheet in sheets:
            values = {name: value for name, value in sheet.single().items() if is_plausible(value)}
            moves = [value / last[name] for name, value in values.items() if name in last]
            if len(values) > 1:
                move = median_low(moves) if len(moves) > 1 else in_a_first_test(values.values())
                found[sheet.on] = min(move, found.get(sheet.on, move))
            last |= values
    return found
