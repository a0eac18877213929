"""A model in the Java process, which is loaded again if that process is replaced."""

import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tenon import _server
from tenon._errors import diagnostics


class RemoteModel:
    def __init__(self, source: Path | bytes, threads: int) -> None:
        self._source, self._threads = source, threads
        self._stamp = self._stamp_now()
        self._state_has_changed = False
        self.description = self._open()

    def call(self, request: dict[str, Any], data: Sequence[_server.Data] = ()) -> _server.Reply:
        if not self._server.alive:
            self._reopen(request["do"] == "reset")
        if request["do"] in ("invoke", "reset"):
            self._state_has_changed = request["do"] == "invoke" and self.description["has_state"]
        return _checked(self._server.ask({**request, "model": self._key}, data), RuntimeError)

    def _stamp_now(self) -> object:
        if isinstance(self._source, bytes) or not self._source.exists():
            return None
        status = self._source.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _open(self) -> dict[str, Any]:
        server = _server.current()
        key = next(server.numbers)
        self.close = weakref.finalize(self, server.tell, {"do": "close", "model": key})
        self.close.atexit = False
        request = {"do": "open", "model": key, "threads": self._threads}
        if isinstance(self._source, bytes):
            reply = server.ask(request, [self._source])
        else:
            reply = server.ask({**request, "path": str(self._source)})
        description, _ = _checked(reply, ValueError)
        self._server, self._key = server, key
        return description

    def _reopen(self, resets: bool) -> None:
        lost = "this interpreter's Java process has ended, or belongs to the parent of this process"
        if self._state_has_changed and not resets:
            raise RuntimeError(f"{lost}, so the model's state is lost; call reset_all_variables to start again")
        if self._stamp_now() != self._stamp:
            raise RuntimeError(f"{lost}, and {self._source!s} has changed since it was loaded; make a new Interpreter")
        self._open()


def _checked(reply: _server.Reply, error: type[Exception]) -> _server.Reply:
    fields, _ = reply
    if "fault" in fields:
        raise RuntimeError(f"error[internal]: this is a fault in Tenon; please report it: {fields['fault']}")
    if "errors" in fields:
        raise error("\n".join(f"error{each}" for each in diagnostics(fields["errors"])))
    return reply
