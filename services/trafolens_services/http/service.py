"""What a service declares about itself, and the list of services."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter
from prometheus_client import CollectorRegistry

from trafolens.errors import InputError
from trafolens.registry.kinds import Kind
from trafolens_services.http.fastpath import FastRoute

if TYPE_CHECKING:
    from trafolens_services.http.stateful import Backend, Duty

# Each is a package here whose `routes` module holds a `SERVICE`.
SERVICE_NAMES = ("dga", "oltc", "inrush", "thermal", "fleet", "connector", "modelops")


@dataclass(frozen=True)
class Service:
    """One service.

    Attributes:
        further_routers: Those of subjects that are too small for a container of their own.
        kinds: The kinds of model that it serves and hot-loads.
        stateful: Whether it uses the database. Only then does a route other than GET need the write role.
        public_paths: Paths open without a key, which must hold no data. One that ends in `*` is a prefix.
        duties: Periodic work on the database, which one replica does unless the duty is shared.
        background: Work on the database that lasts as long as the process. It may add metrics.
        warm_up: Compiles whatever no default model does, before the first request.
    """

    name: str
    summary: str
    router: APIRouter
    further_routers: Sequence[APIRouter] = ()
    kinds: Sequence[Kind[Any]] = ()
    stateful: bool = False
    public_paths: Sequence[str] = ()
    fast_routes: Sequence[FastRoute[Any, Any]] = ()
    duties: Sequence["Duty"] = ()
    background: Callable[["Backend", CollectorRegistry], AbstractContextManager[object]] | None = None
    warm_up: Callable[[], object] | None = None


def load_services(names: Sequence[str] = SERVICE_NAMES) -> list[Service]:
    """Import the services named, and no others."""
    if unknown := [name for name in names if name not in SERVICE_NAMES]:
        raise InputError(f"There is no service {unknown[0]}. Choose from: {', '.join(SERVICE_NAMES)}.")
    return [
        import_module(f"trafolens_services.{name}.routes").SERVICE for name in SERVICE_NAMES if name in names
    ]
