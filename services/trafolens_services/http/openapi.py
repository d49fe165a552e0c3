"""The OpenAPI document, and Swagger UI from files in the wheel."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.openapi.utils import get_openapi
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from trafolens_services.http.access import PUBLIC_PATHS
from trafolens_services.http.problems import MEDIA_TYPE, Problem

_REF = "#/components/schemas/{model}"
_referenced: dict[str, type[BaseModel]] = {}


def schema_ref(schema: type[BaseModel]) -> dict[str, str]:
    """Refer to a schema that FastAPI cannot see, such as the JSON form of an upload."""
    _referenced[schema.__name__] = schema
    return {"$ref": _REF.format(model=schema.__name__)}


def install_docs(app: FastAPI, public_paths: Sequence[str]) -> None:
    """Serve /openapi.json and /docs."""
    app.openapi = cache(lambda: _document(app, [*PUBLIC_PATHS, *public_paths]))  # type: ignore[method-assign]
    app.mount("/docs/assets", StaticFiles(packages=[("fastapi_swagger", "resources")]))

    @app.get("/docs", include_in_schema=False)
    async def swagger_ui() -> Response:
        return get_swagger_ui_html(
            openapi_url="/openapi.json",
            title=app.title,
            swagger_js_url="/docs/assets/swagger-ui-bundle.js",
            swagger_css_url="/docs/assets/swagger-ui.css",
            swagger_favicon_url="/docs/assets/favicon-32x32.png",
            # Swagger UI would otherwise send the document's address to an online validator.
            swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True, "showExtensions": False},
        )


def _prefill(parameter: dict[str, Any]) -> None:
    """Move a parameter's example to the one place from which Swagger UI fills in its field."""
    if examples := parameter["schema"].pop("examples", None):
        parameter["example"] = examples[0]


def _document(app: FastAPI, public_paths: Sequence[str]) -> dict[str, Any]:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        tags=app.openapi_tags,
        separate_input_output_schemas=False,
    )
    error = {"description": "A problem document.", "content": {MEDIA_TYPE: {"schema": schema_ref(Problem)}}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": error, "5XX": error}
            for parameter in operation.get("parameters", []):
                _prefill(parameter)
            if path in public_paths:
                operation["security"] = []
    text = str(document["paths"])
    used = [(schema, "validation") for name, schema in _referenced.items() if f"/{name}'" in text]
    extra = models_json_schema(used, ref_template=_REF)[1]["$defs"]  # type: ignore[arg-type]
    schemas = extra | document["components"]["schemas"]
    document["components"] = {
        "schemas": {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")},
        "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
    }
    document["security"] = [{"apiKey": []}]
    return document
