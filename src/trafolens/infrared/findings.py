"""What an infrared inspection finds, and its NETA priority."""

from typing import Literal

from pydantic import Field

from trafolens.schema import Schema

Priority = Literal[1, 2, 3, 4]
Basis = Literal["like_parts", "similar_regions", "air", "surroundings"]

ACTIONS: dict[Priority, str] = {
    1: "Repair now.",
    2: "Watch until repaired.",
    3: "Repair when convenient.",
    4: "Look into it.",
}


class PixelBox(Schema):
    """A rectangle in pixels of the thermal image, counted from 0 at its top left."""

    x: int = Field(ge=0, le=100_000)
    y: int = Field(ge=0, le=100_000)
    width: int = Field(ge=1, le=100_000)
    height: int = Field(ge=1, le=100_000)


class InfraredFinding(Schema):
    """One part or hot region."""

    name: str = Field(max_length=200)
    max_c: float = Field(ge=-273.15, le=3_000)
    delta_k: float = Field(ge=-3_500, le=3_500, description="Above what `basis` names.")
    basis: Basis = Field(
        description="`like_parts` were marked by a person; `similar_regions` only look alike; `air` suits "
        "connections; against its `surroundings` a region is not graded."
    )
    priority: Priority | None = Field(
        description="NETA's: 1 is the most urgent. Null below 1 K, or not graded."
    )
    provisional: bool = Field(
        default=False, description="Found automatically: a person must confirm the part."
    )
    action: str = Field(default="", max_length=400)
    box: PixelBox | None = None


def neta_priority(delta_k: float, basis: Basis) -> Priority | None:
    """Grade a difference. Gaps between the published bands, such as 3 to 4 K, take the more urgent side."""
    if basis == "surroundings" or delta_k < 1:
        return None
    if basis == "air":
        return 1 if delta_k > 40 else 2 if delta_k > 20 else 3 if delta_k > 10 else 4
    return 1 if delta_k > 15 else 3 if delta_k > 3 else 4
