from pathlib import Path

from wscrl.plan import wiring
from wscrl.specs.jobs import manifest_path, run_folder
from wscrl.specs.methods import METHODS
from wscrl.specs.outputs import FIGURES, TABLES


configfile: Path(workflow.basedir, "config", "config.yaml")


plan = wiring.plan_or_exit(
    Path(workflow.basedir, "config", "presets"), config, lambda: workflow.dag_settings.targets
)
wiring.put_command_on_path()

ROOT = plan.root
LOGS = f"{ROOT}/logs"
RUN = run_folder("{dataset}", "{method}", "{seed}")
TARGETS = wiring.target_files(plan)
ENVIRONMENT = str(Path(workflow.basedir, "envs", "cpu.yaml"))
# Jobs can outgrow the limit on arguments. Their output goes to the terminal and to the log.
RUN_JOB = "wscrl stage <<< {params.job:q} 2>&1 | tee {log:q} >&2"


wildcard_constraints:
    dataset=wiring.one_of(plan.datasets),
    experiment=wiring.one_of(plan.experiments),
    method=wiring.one_of(METHODS),
    seed=r"\d+",
    start=r"\d+",


rule all:
    """Every experiment, table and figure, and the scorecard."""
    input:
        *TARGETS.values(),


for target, files in TARGETS.items():

    rule:
        name:
            target
        input:
            files,


include: "workflow/rules/data.smk"
include: "workflow/rules/images.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/report.smk"
