"""How long each phase of a request took, and whether any of it left."""

import time
from typing import Any

_PHASES = {
    "connect_tcp": "connect",
    "start_tls": "tls",
    "send_request_headers": "send",
    "send_request_body": "send",
    "receive_response_headers": "wait",
    "receive_response_body": "receive",
}


class Stopwatch:
    def __init__(self) -> None:
        self.phases: dict[str, float] = {}
        self.began_sending = False
        self._began = self._phase_began = time.perf_counter()

    async def trace(self, event: str, about: dict[str, Any]) -> None:
        _, name, edge = event.split(".")
        now = time.perf_counter()
        if edge == "started":
            self._phase_began = now
            # Asking a proxy for a tunnel sends nothing of the request itself.
            self.began_sending |= (
                name == "send_request_headers" and about["request"].method != b"CONNECT"
            )
        elif phase := _PHASES.get(name):
            self.phases[phase] = round(
                self.phases.get(phase, 0) + (now - self._phase_began) * 1000, 2
            )

    def elapsed_ms(self) -> float:
        return round((time.perf_counter() - self._began) * 1000, 2)
