"""The one Java process that runs the models of every Interpreter. `Frames.java` describes the messages."""

import itertools
import json
import os
import queue
import struct
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any

from tenon import _java

_MARK = b"\xffTNN"

Data = bytes | bytearray | memoryview
Reply = tuple[dict[str, Any], list[bytearray]]


class Server:
    """Two threads own the pipes. Python raises KeyboardInterrupt in neither, so no message is ever cut short."""

    def __init__(self) -> None:
        self.alive = True
        self.numbers = itertools.count()
        self._requests: queue.SimpleQueue[Sequence[Data]] = queue.SimpleQueue()
        self._waiting: dict[str, queue.SimpleQueue[Reply | None]] = {}
        # In a group of its own, Java does not get the terminal's Ctrl-C. It ends when its input does.
        self._process: Any = subprocess.Popen(
            _java.server_command(),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=sys.platform != "win32",
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        for work in (self._write_requests, self._read_replies):
            threading.Thread(target=work, name="tenon", daemon=True).start()

    def tell(self, request: dict[str, Any], data: Sequence[Data] = ()) -> None:
        """Does not wait and takes no lock, so that a finalizer may call it."""
        if self.alive:
            self._requests.put([json.dumps({"id": "", **request}).encode(), *data])

    def ask(self, request: dict[str, Any], data: Sequence[Data] = ()) -> Reply:
        number = str(next(self.numbers))
        box: queue.SimpleQueue[Reply | None] = queue.SimpleQueue()
        self._waiting[number] = box
        self.tell({**request, "id": number}, data)
        reply = box.get() if self.alive else None
        if reply is None:
            raise RuntimeError(f"Tenon's Java process has ended with the status {self._process.returncode}")
        return reply

    def disown(self) -> None:
        """A forked child must neither use its parent's pipes nor keep them open."""
        self.alive = False
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.poll()  # This finds that the process is not a child, so nothing warns of it later.

    def _write_requests(self) -> None:
        with self._process.stdin:
            try:
                while self._write(self._requests.get()):
                    pass
            except OSError:
                pass  # Java has ended, which the other thread tells the callers.

    def _write(self, parts: Sequence[Data]) -> bool:
        pieces: list[Data] = [_MARK + struct.pack(">i", len(parts))]
        for part in parts:
            pieces += [struct.pack(">q", len(part)), part]
        # Each write wakes Java, so a small message goes in one.
        for piece in pieces if sum(map(len, pieces)) > 1 << 16 else [b"".join(pieces)]:
            rest = memoryview(piece)
            while rest:
                rest = rest[self._process.stdin.write(rest) :]
        return bool(parts)

    def _read_replies(self) -> None:
        try:
            while True:
                self._deliver()
        except EOFError:
            pass
        finally:
            self._process.kill()
            self._process.wait()
            self._process.stdout.close()
            self.alive = False
            self._requests.put(())
            for box in self._waiting.copy().values():
                box.put(None)

    def _deliver(self) -> None:
        mark = self._read(len(_MARK))
        while mark != _MARK:
            mark = mark[1:] + self._read(1)
        (count,) = struct.unpack(">i", self._read(4))
        text, *data = (self._read(struct.unpack(">q", self._read(8))[0]) for _ in range(count))
        header = json.loads(text)
        if box := self._waiting.pop(header["id"], None):
            box.put((header["reply"], data))

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := self._process.stdout.readinto(rest)):
                raise EOFError
            rest = rest[count:]
        return data


_lock = threading.Lock()
_server: Server | None = None


def current() -> Server:
    """Starts the process if there is none, as at first, after a fork, or after it was killed."""
    global _server
    with _lock:
        if _server is None or not _server.alive:
            _server = Server()
        return _server


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    if _server is not None:
        _server.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
