"""A real Slurm of one node, on loopback, with all its state in one folder."""

import os
import secrets
import shutil
import socket
import stat
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from workflows import wait_for

PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin"
CONFIGURATION = """\
ClusterName=wscrl
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=64000 Gres=gpu:2
PartitionName=cpu Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL
PartitionName=short Nodes=ALL MaxTime=5
"""
ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={ports[0]}
AccountingStoragePass={folder}/munge.socket
AccountingStorageEnforce=associations
"""
DATABASE = """\
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={ports[0]}
CommunicationParameters=NoInAddrAny
PidFile={folder}/slurmdbd.pid
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={ports[1]}
StorageUser=root
"""


def unavailable(accounting=False):
    """Why it cannot run here, or None."""
    if not all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "munged")):
        return "needs Debian's slurm-wlm and munge"
    if accounting and not all(shutil.which(name, path=PATH) for name in ("slurmdbd", "mariadbd")):
        return "needs Debian's slurmdbd and mariadb-server"
    return "a Slurm node needs root" if os.geteuid() else None


@contextmanager
def one_node_slurm(accounting=False):
    """Yields the variables under which Slurm's commands reach this cluster and no other."""
    with ExitStack() as stack:
        # Not pytest's folder: munge wants a short path that everyone may enter.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        variables = configure(folder)

        def daemon(*words):
            log = stack.enter_context((folder / f"{words[0]}.log").open("w"))
            process = subprocess.Popen(words, env=variables, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        names = ("socket", "key-file", "pid-file", "seed-file")
        files = (f"--{name}={folder}/munge.{name}" for name in names)
        wait_for(
            (folder / "munge.socket").exists, daemon("munged", "--foreground", "--force", *files)
        )
        if accounting:
            start_accounting(folder, variables, daemon)
        daemon("slurmctld", "-D")
        node = daemon("slurmd", "-D")
        wait_for(lambda: "idle" in ask(variables, "sinfo", "--format=%T"), node, seconds=60)
        try:
            yield variables
        finally:
            ask(variables, "scancel", "--user=root")
            wait_for(lambda: not ask(variables, "squeue", "--noheader"), seconds=90)


def start_accounting(folder, variables, daemon):
    """With one account, `research`, beside the default."""
    values = {"folder": folder, "ports": free_ports(2)}
    with (folder / "slurm.conf").open("a") as file:
        file.write(ACCOUNTING.format(**values))
    (folder / "slurmdbd.conf").touch(0o600)
    (folder / "slurmdbd.conf").write_text(DATABASE.format(**values))
    store = ["--no-defaults", "--user=root", f"--datadir={folder}/database"]
    ask(variables, "mariadb-install-db", *store, "--auth-root-authentication-method=normal")
    address = ["--bind-address=127.0.0.1", f"--port={values['ports'][1]}"]
    database = daemon("mariadbd", *store, *address, f"--socket={folder}/database.socket")
    wait_for((folder / "database.socket").exists, database)
    add = ["sacctmgr", "--immediate", "add"]
    wait_for(lambda: ask(variables, *add, "cluster", "wscrl"), daemon("slurmdbd", "-D"), seconds=60)
    ask(variables, *add, "account", "research")
    ask(variables, *add, "user", "root", "account=research")


def ask(variables, *words):
    return subprocess.run(words, env=variables, capture_output=True, text=True).stdout.strip()


def configure(folder):
    host, conf = socket.gethostname().partition(".")[0], folder / "slurm.conf"
    values = {
        "host": host,
        "folder": folder,
        "ports": free_ports(2),
        "cpus": max(8, os.cpu_count()),
    }
    conf.write_text(CONFIGURATION.format(**values))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    # Two null devices stand in for GPUs, so that requests for them are really scheduled.
    for number in range(2):
        os.mknod(folder / f"gpu{number}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
    (folder / "munge.key-file").touch(0o600)
    (folder / "munge.key-file").write_bytes(secrets.token_bytes(128))
    for name in ("state", "spool"):
        (folder / name).mkdir()
    # Its GPUs are only pretended, so training is told to stay on the CPU.
    return {"SLURM_CONF": str(conf), "PATH": PATH, "USER": "root", "WSCRL_HARDWARE": "cpu"}


def free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]
