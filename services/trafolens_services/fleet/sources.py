"""Routes of sources, their tags and outputs. They name the plant's systems, so all need an admin key."""

from typing import Annotated, Any

from fastapi import Body, Path, Query, Response

from trafolens.fleet.assets import Deleted
from trafolens.fleet.connectors.setup import outputs, sources, tag_lists, tag_map
from trafolens.fleet.connectors.setup.settings import OutputProtocol, OutputSettings, SourceRequest
from trafolens.fleet.limits import SOURCE_JSON_BYTES
from trafolens.records.nameplate import Label
from trafolens.records.tags import Address
from trafolens.schema import NAME_PATTERN
from trafolens.store.statements import Page
from trafolens_services.fleet.parameters import EXAMPLE_ASSET, AnyAsset, AsFile, NearIdsQuery, Now
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.openapi import schema_ref
from trafolens_services.http.routing import Actor, body_limit, json_response, needs, new_router
from trafolens_services.http.stateful import AppBackend, Limit, Offset
from trafolens_services.http.tables import OR_A_TABLE, TableQuery, download

router = new_router("/v1/fleet", "fleet", stateful=True)

_ADMIN = needs("admin")
_NAME: dict[str, Any] = {"pattern": NAME_PATTERN, "description": "A source's name."}
# A source that pushes and an output that is not enabled, so that trying the examples calls nothing.
_TAG = {"address": "EXAMPLE.T1.XFMR_TOT.PV", "asset": EXAMPLE_ASSET, "quantity": "top_oil_c", "unit": "°F"}
_SOURCE = {"protocol": "push", "tags": [_TAG]}
_TAGS = f"address,asset,quantity,unit\nEXAMPLE.T1.XFMR_AMPS.PV,{EXAMPLE_ASSET},load_a,A\n"
_OUTPUT = {"url": "mqtts://broker.example", "enabled": False}

SourcePath = Annotated[str, Path(**_NAME, examples=["example"])]
SourceQuery = Annotated[str, Query(**_NAME, examples=["example"])]
AnySource = Annotated[str | None, Query(**_NAME)]
TagSearch = Annotated[Label | None, Query(description="Words of the address, and of the unit or the label.")]
OutputPath = Annotated[OutputProtocol, Path(examples=["mqtt"])]


@router.put("/sources/{name}", openapi_extra=_ADMIN | body_limit(SOURCE_JSON_BYTES))
def put_source(
    name: SourcePath,
    request: Annotated[SourceRequest, Body(examples=[_SOURCE])],
    backend: AppBackend,
    actor: Actor,
    now: Now,
    near_ids: NearIdsQuery = None,
) -> sources.SourceWithTags:
    """Add or replace a source. The connector starts to read it within seconds."""
    return sources.put_source(backend.engine, actor, name, request, now, near_ids)


@router.get("/sources/{name}", openapi_extra=_ADMIN)
def get_source(name: SourcePath, backend: AppBackend, now: Now) -> sources.SourceWithTags:
    """Give a source's settings and state, and each tag's last value or problem."""
    return sources.get_source(backend.engine, name, now)


@router.delete("/sources/{name}", openapi_extra=_ADMIN)
def delete_source(
    name: Annotated[str, Path(**_NAME, examples=["retired"])], backend: AppBackend, actor: Actor
) -> Deleted:
    """Delete a source and its tags. Its readings stay."""
    return sources.delete_source(backend.engine, actor, name)


@router.get("/sources", openapi_extra=_ADMIN)
def list_sources(
    backend: AppBackend, now: Now, limit: Limit = 200, offset: Offset = 0
) -> Page[sources.Source]:
    """List the sources with their states."""
    return sources.list_sources(backend.engine, now, limit, offset)


@router.post(
    "/tags", openapi_extra=_ADMIN | file_body(json=(schema_ref(tag_map.TagList), {"tags": [_TAG]}), csv=_TAGS)
)
def place_tags(
    source: SourceQuery,
    upload: Upload,
    table: TableQuery,
    backend: AppBackend,
    actor: Actor,
    now: Now,
    near_ids: NearIdsQuery = None,
    dry_run: Annotated[bool, Query(description="Give the same answer, and store nothing.")] = False,
) -> tag_map.TagReport:
    """Add or change tags, from a spreadsheet or JSON. The source's other tags stay."""
    return tag_map.import_tags(
        backend.engine, actor, source, upload.read(), now, table, near_ids=near_ids, dry_run=dry_run
    )


@router.get("/tags", openapi_extra=_ADMIN, response_model=Page[tag_lists.StoredTag], responses=OR_A_TABLE)
def list_tags(
    source: SourceQuery,
    backend: AppBackend,
    search: TagSearch = None,
    limit: Limit = 100,
    offset: Offset = 0,
    format: AsFile = None,
) -> Response:
    """List a source's tags. As a file, the unmapped ones follow, to be filled in and sent back."""
    if format:
        return download(tag_lists.tag_table(backend.engine, source), format, "tags", "Tags")
    return json_response(tag_lists.list_tags(backend.engine, source, search, limit, offset))


@router.delete("/tags", openapi_extra=_ADMIN)
def delete_tag(
    source: SourceQuery,
    address: Annotated[Address, Query(examples=[_TAG["address"]])],
    backend: AppBackend,
    actor: Actor,
    asset: AnyAsset = None,
) -> Deleted:
    """Take an address out of the map, for one unit or for all. Its readings stay."""
    return tag_map.delete_tag(backend.engine, actor, source, address, asset)


@router.get("/unmapped-tags", openapi_extra=_ADMIN)
def list_unmapped_tags(
    backend: AppBackend,
    source: AnySource = None,
    search: TagSearch = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[tag_lists.UnmappedTag]:
    """List the tags that sources have or that were pushed, and that nobody has placed."""
    return tag_lists.list_unmapped(backend.engine, source, search, limit, offset)


@router.delete("/unmapped-tags", openapi_extra=_ADMIN)
def forget_unmapped_tags(backend: AppBackend, source: AnySource = None) -> Deleted:
    """Empty that list. A tag that is seen again comes back."""
    return tag_lists.forget_unmapped(backend.engine, source)


@router.put("/outputs/{protocol}", openapi_extra=_ADMIN)
def put_output(
    protocol: OutputPath,
    request: Annotated[OutputSettings, Body(examples=[_OUTPUT])],
    backend: AppBackend,
    actor: Actor,
    now: Now,
) -> outputs.Output:
    """Publish the points to an MQTT broker, or serve them by OPC UA."""
    return outputs.put_output(backend.engine, actor, protocol, request, now)


@router.delete("/outputs/{protocol}", openapi_extra=_ADMIN)
def delete_output(protocol: OutputPath, backend: AppBackend, actor: Actor) -> Deleted:
    """Stop an output, and forget its settings."""
    return outputs.delete_output(backend.engine, actor, protocol)


@router.get("/outputs", openapi_extra=_ADMIN)
def list_outputs(backend: AppBackend, now: Now) -> Page[outputs.Output]:
    """List the outputs with their states."""
    return outputs.list_outputs(backend.engine, now)
