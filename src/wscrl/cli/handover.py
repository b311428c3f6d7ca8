"""`wscrl stage`, handed to the job server. It imports little, since every job pays for that."""

import json
import os
import signal
import socket
import sys


def hand_over(address: str, arguments: list[str]) -> int | str:
    """The job's exit status. It writes to this process's output."""
    connection = socket.socket(socket.AF_UNIX)
    if connection.connect_ex(address):  # The server was killed, and the run need not end with it.
        os.execvp("wscrl", ["wscrl", *arguments])
    request = {"arguments": arguments, "environment": dict(os.environ), "job": sys.stdin.read()}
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


if __name__ == "__main__":
    sys.exit(hand_over(sys.argv[1], sys.argv[2:]))
