"""Running the real workflow from a test or a benchmark."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
TINY = REPOSITORY / "tests" / "tiny.yaml"
# Nothing may rely on activation.
BARE_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": str(Path.home())}


def command(folder, *arguments):
    words = [Path(sys.executable).with_name("snakemake"), "--snakefile", REPOSITORY / "Snakefile"]
    return [*words, "--configfile", TINY, "--directory", folder, *arguments]


def start(folder, *arguments, output=subprocess.PIPE, **variables):
    """In a process group of its own, so that all of it can be signalled."""
    return subprocess.Popen(
        command(folder, *arguments),
        stdout=output,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=REPOSITORY,
        env=BARE_ENVIRONMENT | variables,
        start_new_session=True,
        # Tests that run in the background would pass on that they ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def snakemake(folder, *arguments, succeeds=True, **variables):
    workflow = start(folder, *arguments, **variables)
    output, _ = workflow.communicate()
    assert (workflow.returncode == 0) == succeeds, output
    return output


def planned(folder, *arguments):
    """The wildcards of the jobs that would run, by rule."""
    jobs = {}
    for block in re.split(r"\n *(?:local)?rule ", snakemake(folder, "--dry-run", *arguments))[1:]:
        wildcards = re.search(r"^ +wildcards: (.*)", block, re.MULTILINE)
        jobs.setdefault(block.partition(":")[0], []).append(wildcards[1] if wildcards else "")
    return jobs


def local_rules():
    """A dry run does not say which rules stay on the login node."""
    text = "".join(path.read_text() for path in REPOSITORY.glob("workflow/rules/*.smk"))
    return {rule.partition(":")[0] for rule in text.split("\nrule ") if "localrule: True" in rule}


def files_in(folder):
    results = folder / "results"
    paths = (path for path in results.rglob("*") if path.is_file() and path.suffix != ".log")
    return {str(path.relative_to(results)): path.read_bytes() for path in paths}


def differences(one, other):
    """The files that two working directories do not share byte for byte, logs aside."""
    first, second = files_in(one), files_in(other)
    return sorted(name for name in first | second if first.get(name) != second.get(name))


def wait_for(condition, process=None, seconds=600):
    """The condition's first true value. The limit only keeps a broken run from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert process is None or process.poll() is None, "the process ended too soon"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value
