"""Routes for oil quality. They share the DGA service's process, as they share the laboratory's samples."""

from typing import Annotated, Literal

from fastapi import Body, Depends, Query, Response

from trafolens.long_json import emptying
from trafolens.oil.results import OilOptions, OilReport
from trafolens.oil.standards import STANDARD_HELP, Standard
from trafolens.oil.verdict import OilSample, OilVerdict, assess_sample
from trafolens.records.gases import Fluid
from trafolens_services.dga import examples
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.routing import json_response, new_router
from trafolens_services.http.tables import OR_A_TABLE, TableQuery, download, naming_ignored

router = new_router("/v1/oil", "oil")

_TABLE_BODY = file_body(csv=examples.OIL_CSV)


class _Call:
    """What both routes about a table are called with."""

    def __init__(
        self,
        upload: Upload,
        table: TableQuery,
        standard: Annotated[Standard, Query(description=STANDARD_HELP)] = "iec",
        voltage_kv: Annotated[
            float | None, Query(gt=0, le=1200, description="Where the table gives none.")
        ] = None,
        fluid: Annotated[Fluid, Query(description="Where the table names none.")] = "mineral",
        form: Annotated[Literal["json", "csv", "xlsx"], Query(alias="format")] = "json",
    ) -> None:
        self.upload, self.form = upload, form
        self.options = OilOptions(**dict(table), standard=standard, voltage_kv=voltage_kv, fluid=fluid)

    def answer(self, *, as_history: bool) -> Response:
        from trafolens.oil.tables import judge_table

        judged = judge_table(self.upload.read(), self.options, as_history=as_history)
        if self.form == "json":
            return json_response(vars(judged.report()) | {"results": emptying(judged.results)})
        return naming_ignored(download(judged.frame(), self.form, "oil"), judged.account.ignored_columns)


Call = Annotated[_Call, Depends()]


@router.post("/assess", response_model=OilVerdict)
async def assess_oil(sample: Annotated[OilSample, Body(examples=[examples.OIL_SAMPLE])]) -> Response:
    """Grade one sample, and say whether to resample, dry, reclaim or replace the oil."""
    return json_response(assess_sample(sample))


@router.post("/assess/batch", response_model=OilReport, responses=OR_A_TABLE, openapi_extra=_TABLE_BODY)
def assess_oil_batch(call: Call) -> Response:
    """Grade each row of a CSV or XLSX file by itself."""
    return call.answer(as_history=False)


@router.post("/history", response_model=OilReport, responses=OR_A_TABLE, openapi_extra=_TABLE_BODY)
def assess_oil_history(call: Call) -> Response:
    """Judge each compartment in a file of dated samples by its latest results, the worst first."""
    return call.answer(as_history=True)
