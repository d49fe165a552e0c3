"""Routes of the fleet service."""

from trafolens_services.http.routing import new_router
from trafolens_services.http.service import Service

router = new_router("/v1/fleet", "fleet", stateful=True)

SERVICE = Service("fleet", "Keep each transformer's history, and rank the fleet.", router, stateful=True)
