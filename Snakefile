from pathlib import Path

from wscrl.pipeline import snakemake as wiring
from wscrl.pipeline.snakemake import environment
from wscrl.pipeline.jobs import manifest_path, run_folder
from wscrl.config.methods import METHODS
from wscrl.pipeline.outputs import FIGURES, TABLES


configfile: Path(workflow.basedir, "config", "config.yaml")


plan = wiring.plan_or_exit(
    Path(workflow.basedir, "config", "presets"), config, lambda: workflow.dag_settings.targets
)
wiring.put_command_on_path()

ROOT = plan.root
LOGS = f"{ROOT}/logs"
RUN = run_folder("{dataset}", "{method}", "{seed}")
TARGETS = wiring.target_files(plan)
MAX_RUNTIME = wiring.max_runtime(workflow.resource_settings.default_resources)
USES_CONDA = "conda" in map(str, workflow.deployment_settings.deployment_method)
ENVIRONMENT = environment(for_training=False, deployed=USES_CONDA)
TRAINING_ENVIRONMENT = environment(for_training=True, deployed=USES_CONDA)
# Jobs can outgrow the limit on arguments. Their output goes to the terminal and to the log.
# The shell and tee outlive a signal, or Slurm would kill the job before its checkpoint is written.
RUN_JOB = (
    "trap : TERM INT; wscrl stage --threads {threads} --log {log:q} <<< {params.job:q} 2>&1"
    " | (trap '' TERM INT; tee {log:q} >&2)"
)


wildcard_constraints:
    dataset=wiring.one_of(plan.datasets),
    experiment=wiring.one_of(plan.collections),
    method=wiring.one_of(METHODS),
    seed=r"\d+",
    start=r"\d+",


onstart:
    wiring.keep_settings(plan)
    wiring.lift_default_rate_limit(workflow.scheduler)


rule all:
    """Every experiment, table and figure, and the scorecard."""
    input:
        wiring.inputs_of_target(plan, "all"),


for target in TARGETS:

    rule:
        name:
            target
        input:
            wiring.inputs_of_target(plan, target),


include: "workflow/rules/data.smk"
include: "workflow/rules/images.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/discovery.smk"
include: "workflow/rules/sortability.smk"
include: "workflow/rules/report.smk"
