"""Refuses a Dask cluster that others could join. Whoever reaches one can run code on its workers and read the seeds."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from packager.results.errors import UsageError

_SET_UP_TLS = """Start it with --host 127.0.0.1, or set TLS up. Make one key, and copy both files to every machine:
  openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=dask -keyout dask-key.pem -out dask.pem
On each machine, and where you run rlsubmit:
  export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True DASK_DISTRIBUTED__COMM__TLS__CA_FILE="$PWD/dask.pem"
  for role in SCHEDULER WORKER CLIENT; do export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$PWD/dask.pem" \
"DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$PWD/dask-key.pem"; done
Then start the scheduler and the workers again, and give --cluster tls://HOST:8786"""


def is_closed(address: str, default_scheme: str = "tcp") -> bool:
    """Whether the address is under TLS, or on this machine's loopback interface."""
    place = urlsplit(address if "://" in address else f"{default_scheme}://{address}")
    if place.scheme in ("tls", "inproc") or place.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(place.hostname or "").is_loopback
    except ValueError:
        return False


def require_closed(what: str, addresses: Iterable[str], default_scheme: str = "tcp") -> None:
    for address in addresses:
        if not is_closed(address, default_scheme):
            message = f"{what} at {address} is neither on loopback nor under TLS. "
            raise UsageError(f"{message}Whoever reaches it could run code there and read the seeds.", _SET_UP_TLS)
