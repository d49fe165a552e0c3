"""Routes that take data in. Each is safe to repeat, and answers only once the data is stored."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response

from trafolens.fleet.ingest import electrical, imports, laboratory, readings, register
from trafolens.fleet.ingest.headings import survey_file
from trafolens.fleet.ingest.identities import Identity, SharedIds, asset_map
from trafolens.fleet.ingest.mappings import FileKind
from trafolens.fleet.ingest.reports import (
    ElectricalImportReport,
    ImportReport,
    Outcome,
    PushReport,
    RegisterReport,
    Report,
)
from trafolens.readers.options import FuranUnit, GasUnit, LabOptions, LoadUnit, ReadingOptions
from trafolens.readers.tables.survey import Survey
from trafolens.records.nameplate import Label
from trafolens.records.quantities import Signal
from trafolens.schema import NAME_PATTERN
from trafolens.store.statements import Page
from trafolens.writer import TableFormat
from trafolens_services.fleet.parameters import AnyAsset, DoomedId, NearIdsQuery, Now, RecordId
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.routing import json_response, needs, new_router
from trafolens_services.http.stateful import AppBackend, Limit, Offset
from trafolens_services.http.tables import OR_A_TABLE, TableQuery, download, naming_ignored

router = new_router("/v1/fleet", "fleet", stateful=True)

Rejected = Annotated[
    TableFormat | None,
    Query(description="Answer with every rejected row and warning, as a file of this kind."),
]

_REGISTER = """id,site,year_built,voltage_kv,rating_mva,cooling,vector_group,impedance_percent
EXAMPLE-1,Example North,1984,132,60,ONAF,YNd1,12.5
EXAMPLE-2,Example South,2009,33,24,ONAN,Dyn11,10
EXAMPLE-3,Example North,1984,132,60,ONAF,YNd1,12.5
"""
_EXPORT = """equipnum,apprtype,sampledate,h2,ch4,c2h6,c2h4,c2h2,co,co2,water,acidnum,furfural (ppb)
EXAMPLE-1,XFMR,2023-03-14,18,12,8,10,0,240,2100,12,0.04,310
EXAMPLE-1,XFMR,2024-03-12,24,31,14,46,0,260,2300,13,0.04,330
EXAMPLE-1,XFMR,2024-09-17,95,210,62,430,6,270,2350,13,0.05,360
EXAMPLE-1,XFMR,2024-10-15,130,290,84,620,9,280,2400,13,0.05,360
EXAMPLE-2,XFMR,2024-09-18,9,4,3,2,0,150,1200,8,0.02,20
"""
_TESTS = """asset,date,test,part,phase,tap,value
EXAMPLE-1,2024-10-16,winding_resistance_mohm,H,A,9,412.3
EXAMPLE-1,2024-10-16,winding_resistance_mohm,H,B,9,439.8
EXAMPLE-1,2024-10-16,winding_resistance_mohm,H,C,9,413.1
"""
_PUSH = {
    "readings": [{"asset": "EXAMPLE-1", "time": "2024-10-15T12:00:00Z", "load_pu": 0.72, "top_oil_c": 58.5}]
}
_PUSH_SCHEMA = {
    "type": ["object", "array"],
    "description": "Plain readings, Telegraf's metrics or PI's items.",
}


async def _identity(
    near_ids: NearIdsQuery = None,
    shared_ids: Annotated[SharedIds | None, Query(description="What one number at two sites means.")] = None,
    assets: Annotated[
        str | None, Query(description='JSON: the asset of each number that is wrong, as in `{"R1": "R-1"}`.')
    ] = None,
) -> Identity:
    return Identity(None, near_ids, shared_ids, asset_map(assets))


async def _caller(request: Request) -> imports.Sender:
    return imports.Sender(request.state.caller.name, is_admin=request.state.caller.role == "admin")


Caller = Annotated[imports.Sender, Depends(_caller)]


async def _sender(
    request: Request,
    dry_run: Annotated[bool, Query(description="Give the same answer, and store nothing.")] = False,
    file_name: Annotated[Label | None, Query(description="For the list of imports.")] = None,
    replaces: Annotated[
        str | None, Query(pattern=r"^[0-9a-f]{1,32}$", description="An import to undo with this one.")
    ] = None,
) -> imports.Sender:
    return replace(await _caller(request), file_name=file_name, dry_run=dry_run, replaces=replaces)


IdentityQuery = Annotated[Identity, Depends(_identity)]
SenderQuery = Annotated[imports.Sender, Depends(_sender)]


def _answer(outcome: Outcome[Report], rejected: TableFormat | None) -> Response:
    if rejected is None:
        return json_response(outcome.report)
    return naming_ignored(download(outcome.problems(), rejected, "rejected"), outcome.report.ignored_columns)


def _described(report: type[Report], **body: Any) -> dict[str, Any]:
    return {"response_model": report, "responses": OR_A_TABLE, "openapi_extra": file_body(**body)}


@router.post("/register", **_described(RegisterReport, csv=_REGISTER))
def import_register(
    upload: Upload,
    table: TableQuery,
    identity: IdentityQuery,
    backend: AppBackend,
    sender: SenderQuery,
    now: Now,
    rejected: Rejected = None,
) -> Response:
    """Import an asset register: an `id` column, and any fields of a nameplate. Empty cells change nothing."""
    return _answer(
        register.import_register(backend.engine, sender, upload.read(), now, table, identity), rejected
    )


@router.post("/imports", **_described(ImportReport, csv=_EXPORT))
def import_laboratory_export(
    upload: Upload,
    table: TableQuery,
    identity: IdentityQuery,
    backend: AppBackend,
    sender: SenderQuery,
    now: Now,
    asset: AnyAsset = None,
    furan_unit: Annotated[FuranUnit | None, Query(description="Where the heading has none.")] = None,
    gas_unit: Annotated[GasUnit | None, Query(description="Of the fault gases, if it is asked for.")] = None,
    rejected: Rejected = None,
) -> Response:
    """Import a laboratory's CSV or XLSX export of gas, oil and furan results."""
    options = LabOptions(**dict(table), furan_unit=furan_unit, gas_unit=gas_unit)
    outcome = laboratory.import_export(
        backend.engine, sender, upload.read(), now, options, replace(identity, asset=asset)
    )
    return _answer(outcome, rejected)


@router.post("/tests", **_described(ElectricalImportReport, csv=_TESTS))
def import_electrical_tests(
    upload: Upload,
    table: TableQuery,
    identity: IdentityQuery,
    backend: AppBackend,
    sender: SenderQuery,
    now: Now,
    asset: AnyAsset = None,
    rejected: Rejected = None,
) -> Response:
    """Import electrical tests: a table of asset, date, test, part, phase, tap and value, or wide sheets."""
    outcome = electrical.import_tests(
        backend.engine, sender, upload.read(), now, table, replace(identity, asset=asset)
    )
    return _answer(outcome, rejected)


@router.post("/readings", **_described(PushReport, json=(_PUSH_SCHEMA, _PUSH)))
def push_readings(
    upload: Upload,
    table: TableQuery,
    identity: IdentityQuery,
    backend: AppBackend,
    sender: SenderQuery,
    now: Now,
    asset: AnyAsset = None,
    quantity: Annotated[Signal | None, Query(description="For values that do not name theirs.")] = None,
    time_zone: Annotated[
        str | None,
        Query(
            pattern=r"^[A-Za-z][A-Za-z0-9/_+-]{0,63}$",
            description="Of times without an offset. Default: UTC.",
        ),
    ] = None,
    load_unit: Annotated[LoadUnit | None, Query(description="Of a load that does not name its own.")] = None,
    power_factor: Annotated[
        float | None, Query(ge=0.1, le=1, description="For MW that come without Mvar.")
    ] = None,
    source: Annotated[
        str | None,
        Query(pattern=NAME_PATTERN, description="Whose tag map applies. Default: that of all that push."),
    ] = None,
    rejected: Rejected = None,
) -> Response:
    """Store a historian's readings: plain JSON, Telegraf's shape, PI Web API's, or a table.

    A bad row never fails the batch, which a historian would send again for ever. It is listed in `rejected`.
    """
    options = ReadingOptions(
        **dict(table), time_zone=time_zone, load_unit=load_unit, power_factor=power_factor
    )
    outcome = readings.import_readings(
        backend.engine,
        sender,
        upload.read(),
        now,
        options,
        replace(identity, asset=asset),
        quantity=quantity,
        source=source,
    )
    if not sender.dry_run:
        backend.readings.labels("added").inc(outcome.report.readings_added)
        backend.readings.labels("rejected").inc(outcome.report.rejected_count)
    return _answer(outcome, rejected)


@router.get("/imports")
def list_imports(
    backend: AppBackend,
    kind: FileKind | None = None,
    with_undone: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[imports.StoredImport]:
    """List the files that were imported, latest first."""
    return imports.list_imports(backend.engine, kind, with_undone, limit, offset)


@router.post("/imports/columns", openapi_extra=file_body(csv=_EXPORT) | needs("read"))
def survey_columns(
    upload: Upload, table: TableQuery, backend: AppBackend, kind: FileKind = "imports"
) -> Survey:
    """List a table's headings and first cells, and the fields that `columns` may map them to."""
    return survey_file(backend.engine, kind, upload.read(), table)


@router.get("/imports/{import_id}/rejected", response_class=Response, responses=OR_A_TABLE)
def download_rejected(import_id: RecordId, backend: AppBackend, format: TableFormat = "csv") -> Response:
    """Download an import's rejected rows and warnings."""
    return download(imports.import_problems(backend.engine, import_id), format, "rejected")


@router.delete("/imports/{import_id}", openapi_extra=needs("write"))
def undo_import(import_id: DoomedId, backend: AppBackend, caller: Caller, now: Now) -> imports.Undone:
    """Undo an import, in any order. Undoing somebody else's needs an admin key."""
    return imports.undo_import(backend.engine, caller, import_id, now)
