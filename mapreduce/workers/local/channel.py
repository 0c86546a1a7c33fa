"""Pickled messages over a pair of pipes, each after its size."""

import os
import pickle
import select
from typing import Any


class Channel:
    """One end of the connection between the driver and a worker."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self._outgoing = incoming, outgoing

    def send(self, *message: object) -> None:
        pickled = pickle.dumps(message)
        unsent = memoryview(len(pickled).to_bytes(8) + pickled)
        while unsent:
            unsent = unsent[os.write(self._outgoing, unsent) :]

    def receive(self) -> Any:
        """Return the next message. Raise `EOFError` if the other side ends, even half-way."""
        return pickle.loads(self._read(int.from_bytes(self._read(8))))

    def has_message(self) -> bool:
        """Say whether a message has begun to arrive, or the other side has ended."""
        poll = select.poll()
        poll.register(self.incoming, select.POLLIN)
        return bool(poll.poll(0))

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        missing = memoryview(data)
        while missing:
            if not (count := os.readv(self.incoming, [missing])):
                raise EOFError
            missing = missing[count:]
        return data

    def close(self) -> None:
        descriptors, self.incoming, self._outgoing = (self.incoming, self._outgoing), -1, -1
        for descriptor in descriptors:
            if descriptor >= 0:
                os.close(descriptor)
