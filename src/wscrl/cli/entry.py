"""The start of `wscrl`. It imports little, since a job may only need handing to the job server."""

import io
import json
import os
import signal
import socket
import sys

# The address of the server of a local run.
JOB_SERVER = "WSCRL_JOB_SERVER"
# The names of the plug-ins' methods, as `config.plugins` sets them.
PLUGGED_IN = "WSCRL_PLUGGED_IN"


def main() -> None:
    if sys.argv[1:2] == ["stage"] and (address := os.environ.get(JOB_SERVER)):
        job = sys.stdin.read()
        sys.stdin = io.StringIO(job)
        connection = socket.socket(socket.AF_UNIX)
        # The server may have been killed, and the run need not end with it.
        if not _runs_a_plugin(json.loads(job)) and connection.connect_ex(address) == 0:
            sys.exit(_hand_over(connection, job))
    from wscrl.cli import app

    app.main()


def _runs_a_plugin(job: dict[str, object]) -> bool:
    """A fork runs no exit hooks, so any workers that a plug-in starts there would never end."""
    if isinstance(dataset := job.get("dataset"), dict):
        return dataset["kind"] == "plugin"
    return job["stage"] != "score" and job.get("method") in os.environ.get(PLUGGED_IN, "").split()


def _hand_over(connection: socket.socket, job: str) -> int | str:
    """The job's exit status. It writes to this process's output."""
    request = {
        "arguments": sys.argv[1:],
        "environment": dict(os.environ),
        "directory": os.getcwd(),  # noqa: PTH109
        "job": job,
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
