"""The only way out of an entrant's build.

It runs twice. `inside` has no network, and the build shares its loopback interface. It passes each connection through a
socket file to `outside`, an HTTP proxy that has the network. That connects only to the web ports of public addresses,
and to the hosts that the organiser lists. It looks a name up once, and connects to the address that it has checked.
"""

import contextlib
import errno
import ipaddress
import json
import os
import socket
import sys
import threading
import urllib.parse
from typing import Any, Callable, Dict, List, Tuple

from ..evidence import emit, report_on_output

_WEB_PORTS = (80, 443)
_LONGEST_HEAD = 2**16
_PATIENCE_SECONDS = 30
_NOT_PUBLIC = [
    ipaddress.ip_network(text)
    for text in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
        *("192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3"),
        "168.63.129.16/32",  # Azure's services for a virtual machine.
        *("2001::/32", "2002::/16"),  # Tunnels to any IPv4 address.
    )
]
_PUBLIC_IPV6 = ipaddress.ip_network("2000::/3")


class Refused(Exception):
    pass


def is_public(text: str, own_networks: List[str]) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if address.version == 6 and address not in _PUBLIC_IPV6:
        return False
    return not any(address in network for network in (*_NOT_PUBLIC, *map(ipaddress.ip_network, own_networks)))


def _is_of_this_machine(address: str) -> bool:
    """The engine may be on another machine than the one that named its own networks."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.bind((address, 0))
        return True
    return False


def allowed_addresses(host: str, port: int, rules: Dict[str, List[str]]) -> List[str]:
    is_listed = "{}:{}".format(host, port) in rules["hosts"] or (host in rules["hosts"] and port in _WEB_PORTS)
    if not is_listed and port not in _WEB_PORTS:
        raise Refused
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not is_listed:
        addresses = [one for one in addresses if is_public(one, rules["own_networks"]) and not _is_of_this_machine(one)]
    if not addresses:
        raise Refused
    return addresses


def _connect(addresses: List[str], port: int) -> socket.socket:
    for address in addresses[:-1]:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, port), _PATIENCE_SECONDS)
    return socket.create_connection((addresses[-1], port), _PATIENCE_SECONDS)


def _read_request(client: socket.socket) -> Tuple[str, int, bytes, bytes]:
    """Returns the host, the port, what to send there, and what to answer once that is connected."""
    data = b""
    while b"\r\n\r\n" not in data:
        piece = client.recv(_LONGEST_HEAD)
        if not piece or len(data) > _LONGEST_HEAD:
            raise ValueError("no request")
        data += piece
    head, _, body = data.partition(b"\r\n\r\n")
    first, *headers = head.decode("latin-1").split("\r\n")
    method, target, version = first.split(" ")
    if method == "CONNECT":
        place = urllib.parse.urlsplit("//" + target)
        return place.hostname or "", place.port or 443, body, b"HTTP/1.1 200 Connected\r\n\r\n"
    place = urllib.parse.urlsplit(target)
    path = urllib.parse.urlunsplit(("", "", place.path or "/", place.query, ""))
    # A client would send its next request on this connection too, whichever host that is for.
    headers = [line for line in headers if not line.lower().startswith(("connection:", "proxy-"))]
    request = "\r\n".join([" ".join([method, path, version]), *headers, "Connection: close", "", ""])
    return place.hostname or "", place.port or 80, request.encode("latin-1") + body, b""


def _proxy(client: socket.socket, rules: Dict[str, List[str]]) -> None:
    host, port, request, answer = _read_request(client)
    try:
        server = _connect(allowed_addresses(host, port, rules), port)
    except Refused:
        emit("refused", place=f"{host[:255]}:{port}")
        client.sendall(b"HTTP/1.1 403 Not a public package index\r\nContent-Length: 0\r\n\r\n")
    except OSError as error:
        if error.errno in (socket.EAI_AGAIN, errno.ENETUNREACH):
            emit("offline")
        client.sendall(b"HTTP/1.1 502 Not reached\r\nContent-Length: 0\r\n\r\n")
    else:
        with server:
            server.settimeout(None)
            client.sendall(answer)
            server.sendall(request)
            _join(client, server)


def _relay(client: socket.socket, path: str) -> None:
    with socket.socket(socket.AF_UNIX) as outside:
        outside.connect(path)
        _join(client, outside)


def _join(client: socket.socket, server: socket.socket) -> None:
    """Until the server has no more to send."""
    threading.Thread(target=_copy, args=(client, server), daemon=True).start()
    _copy(server, client)


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for data in iter(lambda: source.recv(2**18), b""):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _serve(family: int, address: Any, handle: Callable[[socket.socket], None]) -> None:
    def handle_and_close(client: socket.socket) -> None:
        with client, contextlib.suppress(OSError, ValueError):
            handle(client)

    with socket.socket(family) as listener:
        listener.bind(address)
        listener.listen(128)
        emit("ready")
        while True:
            threading.Thread(target=handle_and_close, args=[listener.accept()[0]], daemon=True).start()


def main() -> None:
    report_on_output()
    side, argument = sys.argv[1:]
    path = os.path.join(os.environ["RLSUBMIT_SEAT"], "gateway")
    if side == "inside":
        _serve(socket.AF_INET, ("127.0.0.1", int(argument)), lambda client: _relay(client, path))
    else:
        _serve(socket.AF_UNIX, path, lambda client: _proxy(client, json.loads(argument)))
