"""Modbus TCP. It has no times and no history, so a value has the time of its poll."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import closing

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from trafolens.fleet.connectors.running.feed import Feed
from trafolens.fleet.connectors.running.link import LinkError, now_ms
from trafolens.readers.historian.states import number_of
from trafolens.readers.plant.registers import Register, register_at
from trafolens.records.tags import TagValue

_POLL_S, _TIMEOUT_S = 10, 3
_SILENT = "The device does not answer."
_EXCEPTIONS = {
    1: "no such function",
    2: "no such register",
    10: "no way to the device",
    11: "no answer from it",
}

# It logs every failed poll, which the source's state shows once.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


def run(feed: Feed) -> None:
    """Poll with the functions 1 to 4, which only read."""
    host, port = feed.settings.place("modbus")
    registers = {address: register_at(address) for address in feed.quantities}
    with closing(ModbusTcpClient(host, port=port, timeout=_TIMEOUT_S, retries=0)) as client:
        if not client.connect():
            raise LinkError(
                "The connection failed. Check the address, and that the device has a connection free."
            )
        while not feed.link.stop.is_set():
            started_s = time.monotonic()
            feed.add(values := list(_poll(client, registers, now_ms())))
            if values and all(value.flaw == _SILENT for value in values):
                raise LinkError("No device answers. Check the device's number, which starts each address.")
            feed.link.connected()
            feed.link.stop.wait((feed.settings.poll_s or _POLL_S) - (time.monotonic() - started_s))


def _poll(client: ModbusTcpClient, registers: Mapping[str, Register], at_ms: int) -> Iterator[TagValue]:
    functions = {
        "coil": client.read_coils,
        "discrete": client.read_discrete_inputs,
        "holding": client.read_holding_registers,
        "input": client.read_input_registers,
    }
    silent = set()
    for address, register in registers.items():
        number, flaw = None, None
        try:
            # Behind a gateway, one dead device would otherwise cost a timeout for each of its tags.
            if register.device not in silent:
                reply = functions[register.table](
                    register.start, count=register.count, device_id=register.device
                )
        except (ModbusException, OSError):
            silent.add(register.device)
            # A late answer must not pass for that of the next request.
            client.close()
        if register.device in silent:
            flaw = _SILENT
        elif reply.isError():
            code = getattr(reply, "exception_code", 0)
            flaw = f"The device answers: {_EXCEPTIONS.get(code, f'exception {code}')}."
            if code == 2 and 30_000 < register.start < 50_000:
                flaw += f" A manual's {register.start} is usually {register.start % 10_000 - 1} here."
        elif register.kind is None and reply.bits:
            number, flaw = number_of(reply.bits[0])
        elif register.kind and len(reply.registers) == register.count:
            number, flaw = register.number(reply.registers)
        else:
            flaw = "The device's answer has the wrong length."
        yield TagValue(address, at_ms, number, None, flaw)
