"""Listens, and serves until a signal."""

import ipaddress
import socket
from collections.abc import Callable

import uvicorn

from overdub.logfmt.errors import BadInput
from overdub.tools.service.app import application
from overdub.tools.service.settings import Settings
from overdub.tools.service.state import Service

_GRACE = 2
"""Seconds that requests get to finish, such as those that wait for a job."""


def serve(settings: Settings, host: str, port: int, ready: Callable[[str, bool], None]) -> None:
    """`ready` is given the service's URL, and whether only this machine can reach it."""
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        service = Service(settings)
    except FileExistsError as error:
        raise BadInput(f"cannot keep data in {error.filename}: it is not a directory") from None
    except OSError as error:
        raise BadInput(f"cannot keep data in {settings.data}: {error.strerror}") from None
    with _listener(host, port) as listener:
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        ready(f"http://{name}:{port}/", ipaddress.ip_address(address).is_loopback)
        config = uvicorn.Config(
            application(service),
            lifespan="off",
            ws="none",
            log_level="warning",
            timeout_graceful_shutdown=_GRACE,
        )
        service.dispatcher.start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            service.dispatcher.stop()


def _listener(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise BadInput(f"cannot listen on {host}, port {port}: {cause}") from None
    # Connections inherit it. Without it, a body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
