"""Routes that take data in. Each is safe to repeat, and answers only once the data is stored."""

from typing import Annotated

from fastapi import Query

from trafolens.files.times import DateOrder
from trafolens.fleet import imports, pushes, readings, register
from trafolens.fleet.limits import PUSH_BYTES
from trafolens.fleet.quantities import Quantity
from trafolens.fleet.reading_tables import read_table_push
from trafolens.fleet.reports import ImportReport, PushReport, RegisterReport
from trafolens_services.fleet.parameters import AnyAsset, Now
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.routing import Actor, new_router
from trafolens_services.http.stateful import AppBackend

router = new_router("/v1/fleet", "fleet", stateful=True)

DateOrderQuery = Annotated[DateOrder | None, Query(description="Settles dates such as 01/02/2024.")]

_REGISTER = """id,site,year_built,voltage_kv,rating_mva,cooling
EXAMPLE-1,Example North,1984,132,60,ONAF
EXAMPLE-2,Example South,2009,33,24,ONAN
"""
_EXPORT = """equipnum,apprtype,sampledate,h2,ch4,c2h6,c2h4,c2h2,co,co2,water,acidnum,furfural (ppb)
EXAMPLE-1,XFMR,2023-03-14,18,12,8,10,0,240,2100,12,0.04,310
EXAMPLE-1,XFMR,2024-03-12,24,31,14,46,0,260,2300,13,0.04,330
EXAMPLE-1,XFMR,2024-09-17,95,210,62,430,6,270,2350,13,0.05,360
EXAMPLE-1,XFMR,2024-10-15,130,290,84,620,9,280,2400,13,0.05,360
EXAMPLE-2,XFMR,2024-09-18,9,4,3,2,0,150,1200,8,0.02,20
"""
_PUSH = {
    "readings": [{"asset": "EXAMPLE-1", "time": "2024-10-15T12:00:00Z", "load_pu": 0.72, "top_oil_c": 58.5}]
}
_PUSH_SCHEMA = {
    "type": ["object", "array"],
    "description": "Plain readings, Telegraf's metrics or PI's items.",
}


@router.post("/register", openapi_extra=file_body(csv=_REGISTER))
def import_register(upload: Upload, backend: AppBackend, actor: Actor, now: Now) -> RegisterReport:
    """Import an asset register: an `id` column, and any fields of a nameplate. Empty cells change nothing."""
    return register.store_register(backend.engine, actor, register.read_register(upload.read(), now), now)


@router.post("/imports", openapi_extra=file_body(csv=_EXPORT))
def import_laboratory_export(
    upload: Upload,
    backend: AppBackend,
    now: Now,
    date_order: DateOrderQuery = None,
    furan_unit: Annotated[imports.FuranUnit | None, Query(description="Where the heading has none.")] = None,
) -> ImportReport:
    """Import a laboratory's CSV or XLSX export of gas, oil and furan results."""
    export = imports.read_export(upload.read(), now, date_order, furan_unit)
    return imports.store_export(backend.engine, export, now)


@router.post("/readings", openapi_extra=file_body(json=(_PUSH_SCHEMA, _PUSH)))
def push_readings(
    upload: Upload,
    backend: AppBackend,
    actor: Actor,
    now: Now,
    asset: AnyAsset = None,
    quantity: Annotated[Quantity | None, Query(description="For values that do not name theirs.")] = None,
    date_order: DateOrderQuery = None,
    time_zone: Annotated[
        str | None,
        Query(
            pattern=r"^[A-Za-z][A-Za-z0-9/_+-]{0,63}$",
            description="Of a table's times without an offset. Default: UTC.",
        ),
    ] = None,
) -> PushReport:
    """Store a historian's readings: plain JSON, Telegraf's shape, PI Web API's, or a table.

    A bad row never fails the batch, which a historian would send again for ever. It is listed in `rejected`.
    """
    if upload.is_json():
        push = pushes.read_json_push(upload.read(PUSH_BYTES), asset, quantity)
    else:
        push = read_table_push(upload.read(), asset, date_order, time_zone)
    return readings.store_push(backend.engine, actor, push, now)
