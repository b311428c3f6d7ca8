# What the rules share.
#
# Each rule runs one stage of the package, in src/wscrl/pipeline/stages/, and they all read alike:
#
# - `output.record` is a JSON file that the job writes last. It lists the job's settings, the hash of
#   its code and the checksums of what it read and wrote. Later jobs take it as their input.
# - `input.changes` is empty, unless that record shows a reason to run the job again. Then it is a
#   new file whose name gives the reason, such as changed/settings.learning_rate.
# - `params.job` is the job's own settings as JSON. They go to standard input, since they can
#   outgrow the limit on arguments.
# - `exec` lets a signal reach the job itself, which then writes its checkpoint.

from wscrl.config.methods import METHODS
from wscrl.pipeline.jobs.collections import COLLECTIONS
from wscrl.pipeline.snakemake.stage import gpus_per_job
from wscrl.pipeline.snakemake.wiring import one_of, wire
from wscrl.report.outputs import FIGURES, TABLES

wiring = wire(workflow, config, rules)

RESULTS = wiring.plan.root
RUN = "runs/{dataset}/{method}/seed-{seed}"

ANY_DATASET = one_of(wiring.plan.datasets)
ANY_METHOD = one_of(METHODS)
NUMBER = r"\d+"
# In `table_sweep`, each setting of a sweep is a run of its own.
SEED = r"\d+(-setting-\d+)?"
