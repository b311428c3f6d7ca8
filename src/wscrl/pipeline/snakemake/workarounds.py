"""Where Snakemake 9.27 has no seam for what we need. pyproject.toml bounds its version for these.

Nothing else changes Snakemake at run time, and `_cores` is the only private name that we use.
"""

import os
import shlex
import sys
import sysconfig
from collections.abc import Callable
from typing import Any

from wscrl.pipeline.costs import DECODING_THREADS

# The methods of Snakemake's `persistence` behind its triggers code, input, params and software-env.
TRIGGERS = ("code_changed", "input_changed", "params_changed", "software_stack_changed")
DEFAULT_RATE_LIMIT = (100, 1)  # Jobs, and seconds.


def leave_reruns_to_the_records(workflow: Any, is_ours: Callable[[Any], bool]) -> None:
    """Snakemake's rerun triggers are set for a whole workflow, and never for one rule.

    A user's rules need them all. Ours must not have them: a reworded command, a copied folder or
    another target would train everything again, though the records show that nothing changed.
    """

    def only_for_others(changed_files: Callable[..., Any]) -> Callable[..., Any]:
        return lambda job, file=None: () if is_ours(job) else changed_files(job, file)

    for name in TRIGGERS:
        setattr(workflow.persistence, name, only_for_others(getattr(workflow.persistence, name)))


def allow_cluster_threads(workflow: Any) -> None:
    """`cores: all` would cut a cluster job's threads down to the login node's cores."""
    workflow.register_resource("_cores", max(workflow.cores, DECODING_THREADS))


def drop_default_rate_limit(workflow: Any) -> None:
    """Under any limit, each job leaves a timer that never ends, and no flag turns it off."""
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == DEFAULT_RATE_LIMIT:
        workflow.scheduling_settings.max_jobs_per_timespan = None


def replace_slurm_executor(workflow: Any, executor: type) -> None:
    """A plug-in of our own would have another name, and so rename every `slurm-` setting."""
    workflow.executor_plugin.executor = executor


def put_commands_on_path() -> None:
    """Jobs get the `wscrl` that is installed beside Snakemake, so nothing needs activating."""
    folders = [sysconfig.get_path("scripts")]
    if shlex.quote(sys.executable) != sys.executable:
        # Snakemake pastes this path, unquoted, into every cluster job's command.
        folder, sys.executable = os.path.split(sys.executable)
        folders.insert(0, folder)
    os.environ["PATH"] = os.pathsep.join([*folders, *os.get_exec_path()])
