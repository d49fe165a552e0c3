"""Routes of the thermal service."""

from trafolens_services.http.routing import new_router
from trafolens_services.http.service import Service

router = new_router("/v1/thermal", "thermal")

SERVICE = Service("thermal", "Follow temperatures, overload headroom and insulation life.", router)
