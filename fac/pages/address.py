"""Where the review page is served. After a restart it is the same place, so that an open tab carries on."""

import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from fac.core.errors import FacError
from fac.core.files import atomic_write
from fac.store.root import Store

HOST = "127.0.0.1"
_SECONDS_KEPT = 12 * 3600  # after the last start or stop, when a secret goes out of use


@dataclass(frozen=True)
class _Address:
    port: int
    secret: str


@contextmanager
def listening(store: Store, port: int) -> Iterator[tuple[socket.socket, str]]:
    """Yield a socket, and the secret that its paths begin with. Port 0 is the last one if that is free, or any."""
    last = _read_address(store.address_path)
    listener = None
    if last and port in (0, last.port):
        with suppress(OSError):
            listener, secret = socket.create_server((HOST, last.port)), last.secret
    if listener is None:
        listener, secret = _listen(port), secrets.token_urlsafe(16)
    address = _Address(listener.getsockname()[1], secret)
    with listener:
        _write_address(store.address_path, address)
        yield listener, secret
        _write_address(store.address_path, address)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise FacError(f"port {port} cannot be used ({error.strerror}); choose another, or leave out --port") from error


def _read_address(path: Path) -> _Address | None:
    with suppress(OSError, msgspec.DecodeError):
        if time.time() - path.stat().st_mtime < _SECONDS_KEPT:
            return msgspec.json.decode(path.read_bytes(), type=_Address)
    return None


def _write_address(path: Path, address: _Address) -> None:
    with suppress(OSError), atomic_write(path, durable=False) as temporary:  # a store may be read-only
        temporary.touch(mode=0o600)  # others who can read the store must not be able to review it
        temporary.write_bytes(msgspec.json.encode(address))
