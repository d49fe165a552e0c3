"""What an OPC UA server has: its variables, their units, their values and their history."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from asyncua import Client, ua

from trafolens.fleet.connectors.running.link import now_ms
from trafolens.fleet.database import from_ms, to_ms
from trafolens.fleet.limits import UNMAPPED_TAGS
from trafolens.readers.historian.states import number_of
from trafolens.readers.plant.addresses import NODE_ID
from trafolens.records.tags import TagValue

ItemT = TypeVar("ItemT")

HISTORY_PAGE = 5_000
# Small devices refuse a request for more nodes than this.
_NODES_AT_ONCE = 100
_BROWSED_FOLDERS = 5_000
_NOT_GOOD = 0xC000_0000


def in_requests(items: Sequence[ItemT]) -> Iterable[Sequence[ItemT]]:
    """Split nodes among requests."""
    return (items[start : start + _NODES_AT_ONCE] for start in range(0, len(items), _NODES_AT_ONCE))


async def node_ids(client: Client, addresses: Iterable[str]) -> dict[str, ua.NodeId]:
    """Parse addresses. One in a namespace that the server lacks is the null node, which it then refuses."""
    namespaces, found = await client.get_namespace_array(), {}
    for address in addresses:
        parts, found[address] = NODE_ID.fullmatch(address), ua.NodeId()
        with suppress(ValueError, ua.UaError):
            if parts:
                index = namespaces.index(parts["uri"]) if parts["uri"] else int(parts["index"] or 0)
                # asyncua would split a name at its semicolons.
                name = parts["id"][2:] if parts["id"].startswith("s=") else None
                own = ua.NodeId(name, index) if name else ua.NodeId.from_string(f"ns={index};{parts['id']}")
                found[address] = own
    return found


def value_of(address: str, data: Any, unit: str | None) -> TagValue:
    """Read a DataValue. One whose status is bad or uncertain may still carry a number, which is not used."""
    time, status = data.SourceTimestamp or data.ServerTimestamp, data.StatusCode
    number, flaw = number_of(data.Value and data.Value.Value)
    if status is not None and status.value & _NOT_GOOD:
        flaw = f"Its status is {status.name}."
    return TagValue(address, to_ms(time) if time else now_ms(), number, unit, flaw)


async def read(client: Client, nodes: Sequence[ua.NodeId]) -> list[ua.DataValue]:
    """Read values with their statuses and times."""
    values = []
    for some in in_requests(nodes):
        request = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Both)
        request.NodesToRead = [
            ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value) for node in some
        ]
        values += await client.uaclient.read(request)
    return values


async def units(client: Client, nodes: Mapping[str, ua.NodeId]) -> dict[str, str]:
    """Return the unit of each address that states one."""
    step = ua.RelativePathElement(
        ReferenceTypeId=ua.NodeId(ua.ObjectIds.HasProperty),
        IncludeSubtypes=True,
        TargetName=ua.QualifiedName("EngineeringUnits"),
    )
    step.IsInverse, places = False, dict[str, ua.NodeId]()
    with suppress(ua.UaStatusCodeError):
        for some in in_requests(list(nodes)):
            paths = [ua.BrowsePath(nodes[address], ua.RelativePath([step])) for address in some]
            results = await client.uaclient.translate_browsepaths_to_nodeids(paths)
            places |= {
                address: one.Targets[0].TargetId
                for address, one in zip(some, results, strict=True)
                if one.Targets
            }
    found = (data.Value and data.Value.Value for data in await read(client, list(places.values())))
    names = (one.DisplayName.Text if isinstance(one, ua.EUInformation) else None for one in found)
    return {address: name[:40] for address, name in zip(places, names, strict=True) if name}


async def variables(client: Client, root: ua.NodeId) -> dict[ua.NodeId, str]:
    """Return the path of each variable under a node, the nearest first, without the server's own."""
    found: dict[ua.NodeId, str] = {}
    waiting, seen = deque([(root, "")]), {root}
    while waiting and len(found) < UNMAPPED_TAGS:
        folder, path = waiting.popleft()
        for child in await client.get_node(folder).get_children_descriptions():
            node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex, child.NodeId.NodeIdType)
            is_own = node.NamespaceIndex == 0 or child.ReferenceTypeId == ua.NodeId(ua.ObjectIds.HasProperty)
            if is_own or node in seen:
                continue
            seen.add(node)
            name = f"{path} / {child.DisplayName.Text}".removeprefix(" / ")
            if child.NodeClass == ua.NodeClass.Variable:
                found[node] = name
            elif child.NodeClass == ua.NodeClass.Object and len(seen) - len(found) < _BROWSED_FOLDERS:
                waiting.append((node, name))
    return found


async def history_page(client: Client, node: ua.NodeId, start_ms: int, point: bytes | None) -> Any:
    """Read one page of raw values. Its end stays the same for a day, as a continued request's has to."""
    end = from_ms(now_ms()).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=2)
    details = ua.ReadRawModifiedDetails(
        IsReadModified=False,
        StartTime=from_ms(max(start_ms, 0)),
        EndTime=end,
        NumValuesPerNode=HISTORY_PAGE,
        ReturnBounds=False,
    )
    request = ua.HistoryReadParameters(
        HistoryReadDetails=details, TimestampsToReturn=ua.TimestampsToReturn.Source
    )
    request.ReleaseContinuationPoints = False
    request.NodesToRead = [ua.HistoryReadValueId(NodeId=node, ContinuationPoint=point)]
    return (await client.uaclient.history_read(request))[0]
