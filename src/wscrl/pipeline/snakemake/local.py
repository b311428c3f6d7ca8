"""Starts the job server, which makes short jobs cheap when Snakemake runs them itself."""

import atexit
import os
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# As cli/entry.py reads it, which cannot afford to import this module.
JOB_SERVER = "WSCRL_JOB_SERVER"


def start_job_server() -> None:
    """From now on, each `wscrl stage` that this process starts hands its job to the server."""
    if sys.platform != "linux":  # macOS's libraries do not survive a fork.
        return
    folder = TemporaryDirectory(prefix="wscrl-")  # Only its owner may enter it.
    atexit.register(folder.cleanup)
    address = str(Path(folder.name, "jobs"))
    # Without -P, a user's file such as random.py would stand in for a library.
    python = [sys.executable, "-P", "-m"]
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address)
        except OSError:  # A socket's path holds about 100 bytes, and TMPDIR can be longer.
            return
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [*python, "wscrl.cli.job_server", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    atexit.register(server.communicate)
    os.environ[JOB_SERVER] = address
