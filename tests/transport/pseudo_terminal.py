"""A pseudo-terminal that acts as the serial port of a simulated board."""

import os
import select
import tty
from contextlib import suppress
from threading import Event, Thread

_POLL_S = 0.05


class PseudoTerminal:
    """Connects the master side to the transport `board`. If that is None, nothing is read."""

    def __init__(self, board=None):
        self.board = board
        self.master_fd, self.slave_fd = os.openpty()
        tty.setraw(self.slave_fd)
        os.set_blocking(self.master_fd, False)
        self.url = f"serial://{os.ttyname(self.slave_fd)}"
        self._unplugged = Event()
        targets = (self._forward_to_board, self._forward_to_host) if board else ()
        self._threads = [Thread(target=target, daemon=True) for target in targets]
        for thread in self._threads:
            thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.unplug_cable()
        os.close(self.slave_fd)
        if self.board:
            self.board.close()

    def unplug_cable(self):
        if not self._unplugged.is_set():
            self._unplugged.set()
            for thread in self._threads:
                thread.join()
            os.close(self.master_fd)

    def _forward_to_board(self):
        data = memoryview(b"")
        while not self._unplugged.is_set():
            if data:
                data = data[self.board.write(data, _POLL_S) :]
            elif select.select([self.master_fd], [], [], _POLL_S)[0]:
                with suppress(BlockingIOError):  # The host flushed its output meanwhile.
                    data = memoryview(os.read(self.master_fd, 4096))

    def _forward_to_host(self):
        data = b""
        while not self._unplugged.is_set():
            if not data:
                data = self.board.read(4096, _POLL_S)
            elif select.select([], [self.master_fd], [], _POLL_S)[1]:
                with suppress(BlockingIOError):
                    data = data[os.write(self.master_fd, data) :]
