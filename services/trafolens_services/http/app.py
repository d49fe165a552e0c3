"""Assembling one process's app from the services that it runs."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI

from trafolens.settings import Settings
from trafolens_services.http import operations
from trafolens_services.http.access import PUBLIC_PATHS, Guard
from trafolens_services.http.context import Context, repeating
from trafolens_services.http.edge import Edge
from trafolens_services.http.fastpath import FastPath
from trafolens_services.http.metrics import Metrics
from trafolens_services.http.openapi import install_docs
from trafolens_services.http.problems import install_problems
from trafolens_services.http.service import Service


def describe(services: Sequence[Service]) -> FastAPI:
    """Build the routes and their OpenAPI document, touching no file or database."""
    app = FastAPI(
        title="trafolens" if len(services) > 1 else f"trafolens {services[0].name}",
        version=version("trafolens"),
        description="Condition monitoring for power transformers. It advises; it operates nothing.",
        openapi_tags=[{"name": service.name, "description": service.summary} for service in services],
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    routers = [router for service in services for router in (service.router, *service.further_routers)]
    for router in [*routers, operations.router]:
        app.include_router(router)
    install_problems(app)
    install_docs(app, _public_paths(services))
    return app


def create_app(services: Sequence[Service], settings: Settings, needs_keys: bool = False) -> Edge:
    """Build a runnable app.

    Args:
        needs_keys: Refuse callers without a key even while none exists, as any non-loopback server must.
    """
    app = describe(services)
    context = app.state.context = Context(settings, [kind for service in services for kind in service.kinds])
    metrics = app.state.metrics = Metrics(context)
    guard = Guard(settings.keys_file, needs_keys, [*PUBLIC_PATHS, *_public_paths(services)])
    # Polled, because bind mounts and network volumes send no file events.
    duties: list[AbstractContextManager[object]] = [
        repeating(poll, settings.poll_period_s) for poll in (context.refresh, guard.refresh)
    ]
    if any(service.stateful for service in services):
        from trafolens_services.http.stateful import install_backend

        backend = install_backend(app, context)
        metrics.registry.register(backend)
        duties += [closing(backend), *(backend.housekeeping(duty) for one in services for duty in one.duties)]
        duties += [one.background(backend, metrics.registry) for one in services if one.background]

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        context.load_defaults()
        for service in services:
            if service.warm_up:
                service.warm_up()
        with ExitStack() as running:
            for duty in duties:
                running.enter_context(duty)
            yield

    app.router.lifespan_context = lifespan
    fast_routes = [route for service in services for route in service.fast_routes]
    fast_paths = {route.path: FastPath(route, context.models(route.kind)) for route in fast_routes}
    return Edge(app, guard, metrics, fast_paths, settings.access_log)


def _public_paths(services: Sequence[Service]) -> list[str]:
    return [path for service in services for path in service.public_paths]
