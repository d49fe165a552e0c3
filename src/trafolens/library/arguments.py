"""Checking a caller's arguments as a route would."""

import os
from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from trafolens.errors import InputError
from trafolens.registry.folder import Registry
from trafolens.registry.kinds import Kind, PredictorT
from trafolens.registry.live import LiveModels
from trafolens.schema import SchemaT, parse_json
from trafolens.settings import Settings

FilePath: TypeAlias = str | PathLike[str]


def validated(schema: type[SchemaT], fields: Mapping[str, Any], *may_be_null: str) -> SchemaT:
    """Build a request from arguments, of which None means "not given". Arrays and dates may be among them."""
    given = {name: value for name, value in fields.items() if value is not None or name in may_be_null}
    try:
        return parse_json(schema, given)
    except TypeError as error:
        raise InputError(f"Give numbers, text, dates, lists or dicts ({error}).") from None


def settings_at(data_dir: FilePath | None) -> Settings:
    """Read the settings, with this data directory above the environment's."""
    return Settings(data_dir=Path(data_dir)) if data_dir else Settings()


@cache
def _registry_dir(data_dir: str, _of_environment: str | None) -> Path:
    # Reading the settings takes ten times as long as a diagnosis.
    return settings_at(data_dir).registry_dir


@cache
def _live(kind: Kind[Any], registry_dir: Path) -> LiveModels[Any]:
    return LiveModels(kind, Registry(registry_dir))


def active_model(kind: Kind[PredictorT], name: str, data_dir: FilePath | None) -> PredictorT:
    """Return a model's active version. Without a registry, `default` is the bundled one."""
    folder = _registry_dir(os.fspath(data_dir or ""), os.getenv("TRAFOLENS_DATA_DIR"))
    models: LiveModels[PredictorT] = _live(kind, folder.resolve())
    models.refresh()
    return models.get(name)
