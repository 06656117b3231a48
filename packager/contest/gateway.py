"""Gives an entrant's build a network on which it reaches package indexes, and nothing of the organiser's."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import socket
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import psutil

from packager.engines import open_engine
from packager.engines.model import Program, Running
from packager.play.events import MAX_ITEMS, Event, EventStream
from packager.play.participant import Participant
from packager.results.errors import MachineError
from packager.settings import Settings

_PORT = 3128
_SECONDS_TO_START = 120


@dataclass
class Gateway:
    container: str = ""
    refused: set[str] = field(default_factory=set)
    """Each as host:port."""
    is_offline: bool = False
    """Whether the machine itself could not reach the network."""
    _ready: threading.Event = field(default_factory=threading.Event)

    def for_building(self, settings: Settings) -> Settings:
        return settings.having(
            {"image.build_network": f"container:{self.container}", "image.build_proxy": f"http://127.0.0.1:{_PORT}"}
        )

    def wait_until_ready(self, program: Running, tick: Callable[[], None]) -> None:
        if not program.wait_for(self._ready, _SECONDS_TO_START, tick):
            raise MachineError("The proxy for an entrant's build did not start.", "Run the command again.")
        self._ready.clear()

    def _on_ready(self, event: Event) -> None:
        self._ready.set()

    def _on_refused(self, event: Event) -> None:
        if len(self.refused) < MAX_ITEMS:
            self.refused.add(event["place"])

    def _on_offline(self, event: Event) -> None:
        self.is_offline = True


@contextlib.contextmanager
def open_gateway(referee: Participant, settings: Settings, tick: Callable[[], None]) -> Iterator[Gateway]:
    """Its two containers run the referee's image, which is the organiser's own."""
    gateway, engine = Gateway(), open_engine(referee.settings)
    rules = json.dumps({"hosts": settings.contest.hosts, "own_networks": _own_networks()})
    # On the machine's own network, the proxy can tell which addresses are the machine's.
    network = settings.image.build_network or "host"
    outside = Program(
        referee.build, ["contest.gateway", "outside", rules], EventStream([gateway]).feed, network=network
    )
    inside = Program(referee.build, ["contest.gateway", "inside", str(_PORT)], EventStream([gateway]).feed)
    with engine.start(outside) as proxy:
        gateway.wait_until_ready(proxy, tick)
        with engine.start(inside, proxy.seat) as relay:
            gateway.wait_until_ready(relay, tick)
            gateway.container = relay.container
            yield gateway


def _own_networks() -> list[str]:
    """A private network may have public addresses, as at a university."""
    networks = []
    for one in (one for interface in psutil.net_if_addrs().values() for one in interface):
        if one.family in (socket.AF_INET, socket.AF_INET6) and one.netmask:
            length = int(ipaddress.ip_address(one.netmask)).bit_count()
            networks.append(str(ipaddress.ip_network((one.address.partition("%")[0], length), strict=False)))
    return networks
