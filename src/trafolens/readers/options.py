"""What a user may say about an input, where it cannot speak for itself."""

from typing import Annotated, Literal

import orjson
from pydantic import Field

from trafolens.errors import InputError
from trafolens.limits import TABLE_COLUMNS
from trafolens.schema import Schema, parse_json

DateOrder = Literal["day_first", "month_first", "year_first"]
GasUnit = Literal["ppm", "percent"]
FuranUnit = Literal["ppm", "ppb"]
LoadUnit = Literal["pu", "percent", "kVA", "MVA", "kW", "MW"]
_Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
ColumnMap = Annotated[dict[_Text, _Text | None], Field(max_length=TABLE_COLUMNS)]


class TableOptions(Schema):
    """How to read any table."""

    columns: ColumnMap | None = Field(
        default=None,
        description='The field of each heading that is not known, or null to ignore it: {"Wodór": "h2"}.',
    )
    encoding: str | None = Field(
        default=None, max_length=40, description="Of a text file that is not Unicode or Windows-1252: cp1251."
    )
    date_order: DateOrder | None = Field(default=None, description="Settles dates such as 01/02/2024.")


def table_options(columns: str | None, encoding: str | None, date_order: DateOrder | None) -> TableOptions:
    """Read the options of a query or a command line, where `columns` is JSON text."""
    try:
        mapping = None if columns is None else orjson.loads(columns)
    except orjson.JSONDecodeError:
        raise InputError('Write it as JSON, such as {"Wodór": "h2", "Remark": null}.', "columns") from None
    return parse_json(TableOptions, {"columns": mapping, "encoding": encoding, "date_order": date_order})


class LabOptions(TableOptions):
    """How to read a laboratory's table."""

    gas_unit: GasUnit | None = Field(default=None, description="Of the fault gases; `percent` is by volume.")
    furan_unit: FuranUnit | None = Field(default=None, description="Where the heading has none.")


class ReadingOptions(TableOptions):
    """How to read a historian's readings."""

    time_zone: str | None = Field(
        default=None,
        max_length=64,
        description="The zone of times without an offset, such as Europe/Brussels. Default: UTC.",
    )
    load_unit: LoadUnit | None = Field(default=None, description="Default: what the heading says.")
    power_factor: float | None = Field(
        default=None, ge=0.1, le=1, description="For a load in MW or kW that comes without its Mvar."
    )
