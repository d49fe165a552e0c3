"""A read-only OPC UA server of the points. `ns=2;s=T1/worst_alert` is one of them."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.permission_rules import SimpleRoleRuleset, User, UserRole

from trafolens.fleet.answers.points import Point
from trafolens.fleet.connectors.protocols.certificates import APPLICATION_URI, fingerprint, own_identity
from trafolens.fleet.connectors.running.results import Results

_NAMESPACE = "urn:trafolens:points"
_STATUS = {
    "good": ua.StatusCodes.Good,
    "uncertain": ua.StatusCodes.Uncertain,
    "bad": ua.StatusCodes.BadOutOfService,
}
_CHANGING = {
    ua.NodeId(ua.ObjectIds.WriteRequest_Encoding_DefaultBinary),
    ua.NodeId(ua.ObjectIds.CallRequest_Encoding_DefaultBinary),
}


class _OnlyReading(SimpleRoleRuleset):  # type: ignore[misc]
    def check_validity(self, user: Any, action_type_id: Any, body: Any) -> bool:
        return action_type_id not in _CHANGING and super().check_validity(user, action_type_id, body)


class _Doorkeeper:
    """Admits the trusted certificates, or to an open server anyone. Nobody is an administrator."""

    def __init__(self, results: Results) -> None:
        self._link, self._settings = results.link, results.settings

    def get_user(self, _server: object, certificate: bytes | None = None, **_login: object) -> User | None:
        if self._settings.security == "none" or (
            certificate and fingerprint(certificate) in self._settings.client_fingerprints
        ):
            return User(role=UserRole.User)
        if certificate:
            self._link.note(offered_fingerprint=fingerprint(certificate))
            self._link.complain(
                "A client was refused. If it is yours, add its fingerprint to client_fingerprints."
            )
        return None


def run(results: Results) -> None:
    """Serve until told to stop."""
    asyncio.run(_serve(results))


async def _serve(results: Results) -> None:
    server = await _server(results)
    namespace, changes = await server.register_namespace(_NAMESPACE), results.changes()
    units: dict[str, dict[str, ua.NodeId]] = {}
    async with server:
        results.link.connected()
        while (change := await asyncio.to_thread(next, changes, False)) is not False:
            if isinstance(change, tuple):
                asset, points = change
                if asset not in units:
                    units[asset] = await _add_unit(server, namespace, asset, points)
                for point in points:
                    await server.write_attribute_value(units[asset][point.name], _data_value(point))


async def _server(results: Results) -> Server:
    link, settings = results.link, results.settings
    server = Server(user_manager=_Doorkeeper(results))
    await server.init()
    host, port = settings.place("opcua")
    server.set_endpoint(f"opc.tcp://{f'[{host}]' if ':' in host else host}:{port}")
    server.set_server_name("trafolens")
    await server.set_application_uri(APPLICATION_URI)
    server.allow_remote_admin(False)
    server.set_identity_tokens([ua.AnonymousIdentityToken])
    link.note(offered_fingerprint=None)
    if settings.security == "none":
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity], _OnlyReading())
    else:
        identity = own_identity(link.folder)
        link.note(own_fingerprint=identity.fingerprint)
        await server.load_certificate(identity.certificate)
        await server.load_private_key(identity.key)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt], _OnlyReading())
    return server


async def _add_unit(server: Server, namespace: Any, asset: str, points: list[Point]) -> dict[str, ua.NodeId]:
    folder = await server.nodes.objects.add_object(
        ua.NodeId(f"{asset}/", namespace), ua.QualifiedName(asset, namespace)
    )
    nodes = {point.name: ua.NodeId(f"{asset}/{point.name}", namespace) for point in points}
    for point in points:
        # Written at once, so that no client sees a missing number as a good 0.
        first = _data_value(point)
        await folder.add_variable(
            nodes[point.name],
            ua.QualifiedName(point.name, namespace),
            first.Value,
            datatype=ua.NodeId(ua.ObjectIds.Double),
        )
        await server.write_attribute_value(nodes[point.name], first)
    return nodes


def _data_value(point: Point) -> ua.DataValue:
    number = ua.Variant(float(point.number or 0), ua.VariantType.Double)
    return ua.DataValue(
        number,
        ua.StatusCode(_STATUS[point.quality]),
        SourceTimestamp=point.time,
        ServerTimestamp=datetime.now(UTC),
    )
