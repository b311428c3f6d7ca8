"""Runs each local job in a fork of one process, which imports every library only once.

Importing torch takes longer than most jobs compute. The server itself computes nothing, so each
job starts from the state that a process of its own would have.
"""

import io
import json
import os
import signal
import socket
import socketserver
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any

from wscrl.process import prepare_process

# What a stage imports only once it needs it.
LATE_IMPORTS = {"generate": ("torch",), "score": ("sklearn.ensemble", "xgboost")}


class JobServer(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    """It takes the requests of `entry`."""

    max_children = sys.maxsize  # Snakemake decides how many run at once.

    def __init__(self, listener: socket.socket) -> None:
        super().__init__("", socketserver.BaseRequestHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener

    def process_request(self, request: Any, client_address: Any) -> None:
        from wscrl.pipeline.jobs import parse_job
        from wscrl.pipeline.runner import import_lastingly

        _, self.outputs, _, _ = socket.recv_fds(request, 1, 2)
        try:
            with request.makefile("rb") as stream:
                self.asked = json.load(stream)
            with suppress(Exception):  # The job meets the same error, and logs it.
                job = parse_job(self.asked["job"])
                for name in (job.module, *LATE_IMPORTS.get(job.module.rpartition(".")[2], ())):
                    import_lastingly(name)
            super().process_request(request, client_address)
        finally:
            for output in self.outputs:
                os.close(output)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """In the fork."""
        self.socket.close()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number, output in enumerate(self.outputs, start=1):
            os.dup2(output, number)
        os.environ.update(self.asked["environment"])
        os.chdir(self.asked["directory"])
        sys.argv = ["wscrl", *self.asked["arguments"]]
        sys.stdin = io.StringIO(self.asked["job"])
        with suppress(BrokenPipeError):  # It was called off while the server imported.
            request.sendall(b".")
            status = _run_command()
            sys.stderr.flush()
            request.sendall(bytes([status]))


def _run_command() -> int:
    """It ends as the interpreter would, which a fork must not reach."""
    from wscrl.cli.app import main

    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def serve(listener: socket.socket) -> None:
    """Until standard input ends, as it does when Snakemake exits or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    prepare_process()  # Before the imports below load numpy.
    import wscrl.cli.app  # noqa: F401
    from wscrl.io.store.provenance import commit, library_versions

    for cached in (commit, library_versions):
        cached()
    with JobServer(listener) as server:

        def stop_at_end_of_input() -> None:
            os.read(0, 1)
            server.shutdown()

        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
        server.serve_forever(poll_interval=0.1)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
