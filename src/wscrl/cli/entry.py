"""The start of `wscrl`. It imports little, since a job may only need handing to the job server."""

import json
import os
import signal
import socket
import sys

# The address of the server of a local run.
JOB_SERVER = "WSCRL_JOB_SERVER"


def main() -> None:
    if sys.argv[1:2] == ["stage"] and (address := os.environ.get(JOB_SERVER)):
        connection = socket.socket(socket.AF_UNIX)
        # The server may have been killed, and the run need not end with it.
        if connection.connect_ex(address) == 0:
            sys.exit(_hand_over(connection))
    from wscrl.cli import app

    app.main()


def _hand_over(connection: socket.socket) -> int | str:
    """The job's exit status. It writes to this process's output."""
    request = {
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "directory": os.getcwd(),  # noqa: PTH109
        "job": sys.stdin.read(),
    }
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until the job starts, Ctrl-C calls it off.
    socket.send_fds(connection, [b"."], [sys.stdout.fileno(), sys.stderr.fileno()])
    connection.sendall(json.dumps(request).encode())
    connection.shutdown(socket.SHUT_WR)
    connection.recv(1)
    # It has started, in this process group. So it gets these itself, and may need time to stop.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    status = connection.recv(1)
    return status[0] if status else "Error: the job was killed, perhaps for lack of memory."
