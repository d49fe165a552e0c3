"""The form of a tag's address in each protocol."""

import re

from trafolens.errors import InputError
from trafolens.readers.plant.registers import register_at

NODE_ID = re.compile(
    r"(?:ns=(?P<index>[0-9]{1,4});|nsu=(?P<uri>[^;]+);)?"
    r"(?P<id>i=[0-9]{1,9}|s=.+|g=[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|b=[A-Za-z0-9+/=]+)"
)
_FORMS = {
    "opcua": (NODE_ID, "Write a node id, such as “ns=2;s=TopOil” or “nsu=urn:plant;i=1042”."),
    "mqtt": (
        re.compile(r"[^+#]*[^+#/]/*(#.+)?"),
        "Write a topic without wildcards, and after # any field of its JSON, such as “alder/t1#oil.top”.",
    ),
    "sparkplug": (
        re.compile(r"(?!spBv1\.0/)[^/+#]+/[^/+#]+/.+"),
        "Write the group, the edge node, any device and the metric, such as “Alder/RTU1/T1/TopOil”.",
    ),
}
TOPIC_FILTER = re.compile(r"((\+|[^/+#]*)/)*(\+|#|[^/+#]+)")


def check_address(protocol: str, address: str) -> None:
    """Refuse an address that could never give a value."""
    if protocol == "modbus":
        register_at(address)
    elif protocol in _FORMS and not _FORMS[protocol][0].fullmatch(address):
        raise InputError(_FORMS[protocol][1], "address")
