"""What a client and a daemon say to each other: pairs of a word and a value.

The client opens with `call`, or with `leave`. While the call runs, the daemon may ask to `read` standard input, and the
client sends that `input`, and each `signal` that it gets. The daemon ends with `returned`, `raised` or `unfit`.
"""

import pickle
import socket
from collections.abc import Sequence
from typing import Any

_HEADER_BYTES = 8


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.descriptors: list[int] = []  # that have come with the messages

    def send(self, word: str, value: object = None, descriptors: Sequence[int] = ()) -> None:
        message = pickle.dumps((word, value))
        header = len(message).to_bytes(_HEADER_BYTES)
        if descriptors:
            socket.send_fds(self.connection, [header], descriptors)
        self.connection.sendall(message if descriptors else header + message)

    def receive(self) -> tuple[str, Any]:
        """Raises `ConnectionError` once the other end is gone."""
        start, descriptors, *_ = socket.recv_fds(self.connection, _HEADER_BYTES, 2)
        self.descriptors += descriptors
        size = int.from_bytes(start + self._read(_HEADER_BYTES - len(start)))
        word, value = pickle.loads(self._read(size))
        return word, value

    def _read(self, size: int) -> bytearray:
        content = bytearray()
        while len(content) < size:
            if not (part := self.connection.recv(size - len(content))):
                raise ConnectionResetError
            content += part
        return content
