"""`serve`: warm the model, then listen until told to stop."""

import gc
import ipaddress
import logging
import signal
import socket

import uvicorn

from sortal.errors import SortalError
from sortal.serve.guard import Rules
from sortal.serve.routes import application
from sortal.serve.service import Service
from sortal.trained.predictor import Predictor

log = logging.getLogger(__name__)


def serve(predictor: Predictor, host: str, port: int, rules: Rules, threads: int) -> None:
    with _bound(host, port, rules) as listener:
        service = Service(predictor, rules.max_batch, threads)
        service.warm()
        # An access log would record texts that callers put in a URL.
        config = uvicorn.Config(
            application(service, rules),
            lifespan="off",
            ws="none",
            access_log=False,
            log_level="error",
        )
        server = uvicorn.Server(config)
        # uvicorn finishes the requests in hand, then passes the signal on to this handler.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        gc.freeze()
        gc.set_threshold(10_000)
        listener.listen(config.backlog)
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        log.info("Serving the %s model at http://%s:%d", predictor.model.name, shown, port)
        server.run([listener])


def _bound(host: str, port: int, rules: Rules) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or rules.api_key or rules.open_to_all):
            raise SortalError(
                f"Other machines can reach {host}, so the server needs an API key.",
                "set SORTAL_API_KEY or --api-key, or add --no-api-key to answer anyone",
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise SortalError(
            f"Cannot listen on {host}:{port}: {error}", "another --host or --port"
        ) from None
    return listener
