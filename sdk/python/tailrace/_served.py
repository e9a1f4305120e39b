"""Holds a pipeline's Python handlers in a test's process, where its mocks and debugger reach."""

import bdb
import decimal
import os
import socket
import sys
from pathlib import Path

from tailrace import _loading, _native
from tailrace._host import DECIMAL_DIGITS, FAILURE_LISTENER


class ServedHandlers:
    def __init__(self) -> None:
        self._socket, self.drivers_socket = socket.socketpair()
        self._modules: set[str] = set()
        self._paths: list[str] = []

    def serve_call(self) -> None:
        """Raises what is meant for the test and not the pipeline, as by pytest.fail."""
        failures: list[BaseException] = []
        listening = FAILURE_LISTENER.set(failures.append)
        with decimal.localcontext(prec=DECIMAL_DIGITS):
            _native.serve_call(self._socket.fileno(), self._load)
        FAILURE_LISTENER.reset(listening)
        for failure in failures:
            kinds = {kind.__module__ for kind in type(failure).__mro__}
            if "_pytest.outcomes" in kinds or isinstance(failure, bdb.BdbQuit | KeyboardInterrupt):
                raise failure

    def _load(self, file: bytes, name: bytes, venv: bytes) -> int:
        modules, paths = set(sys.modules), len(sys.path)
        folder = Path(os.fsdecode(file)).parent
        try:
            return _loading.load(file, name, venv)
        finally:
            self._paths += sys.path[paths:]
            for added in set(sys.modules) - modules:
                found = _loading.file_of(sys.modules[added])
                if found and found.is_relative_to(folder) and "site-packages" not in found.parts:
                    self._modules.add(added)

    def close(self) -> None:
        """Forgets the user's modules that the driver imported, so that the next starts afresh."""
        self._socket.close()
        while self._modules:
            sys.modules.pop(self._modules.pop(), None)
        for path in self._paths:
            if path in sys.path:
                sys.path.remove(path)
        self._paths.clear()
