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
from packager.engines.model import Build, Program, Running
from packager.play.events import MAX_ITEMS, Event, EventStream
from packager.play.participant import Participant
from packager.results.errors import BuildFailed, MachineError
from packager.settings import Settings
from packager.text.phrases import listing

_PORT = 3128
_SECONDS_TO_START = 120
_NO_CONTAINER = "-"
"""No container can have this name, so no step starts on its network. One that ran offline could be cached as done."""


@dataclass
class Gateway:
    container: str = ""
    refused: set[str] = field(default_factory=set)
    """Each as host:port."""
    is_offline: bool = False
    """Whether the machine itself could not reach the network."""
    _ready: threading.Event = field(default_factory=threading.Event)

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


def build_confined(
    referee: Participant, settings: Settings, build: Callable[[Settings], Build], tick: Callable[[], None]
) -> Build:
    """A build whose RUN steps are all in the engine's cache needs no proxy, so that is tried first."""
    with contextlib.suppress(BuildFailed):
        return build(_behind(_NO_CONTAINER, settings))
    with _open_gateway(referee, settings, tick) as gateway:
        try:
            return build(_behind(gateway.container, settings))
        except BuildFailed as error:
            if gateway.is_offline:
                raise MachineError(error.message, "The build could not reach the network. Mend that.") from None
            if gateway.refused:
                error.cause += f"\nThe build was refused {listing(sorted(gateway.refused))}, as no public package "
                error.cause += "index. The organiser can list a host in contest.hosts."
            raise


def _behind(container: str, settings: Settings) -> Settings:
    return settings.having(
        {"image.build_network": f"container:{container}", "image.build_proxy": f"http://127.0.0.1:{_PORT}"}
    )


@contextlib.contextmanager
def _open_gateway(referee: Participant, settings: Settings, tick: Callable[[], None]) -> Iterator[Gateway]:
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
