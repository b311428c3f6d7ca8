from pathlib import Path

from wscrl.pipeline.plan import TARGETS
from wscrl.pipeline.snakemake import RULES, Wiring


configfile: Path(workflow.basedir, "config", "config.yaml")


wiring = Wiring(workflow, config)


onstart:
    wiring.start()


onsuccess:
    wiring.succeed()


# The first is `all`, which is therefore the default.
for target in TARGETS:

    rule:
        name:
            target
        input:
            wiring.target(target),


rule unknown_target:
    """Name the nearest target to one that was mistyped."""
    input:
        wiring.unknown_target,
    output:
        "{target,[^/]+}",


# Every job is the same command, which reads its settings as JSON.
for name, each in RULES.items():

    rule:
        name:
            name
        input:
            records=wiring.inputs(each),
        output:
            wiring.outputs(each, report),
        log:
            wiring.log(each),
        wildcard_constraints:
            **wiring.constraints(each),
        priority: wiring.priority(each)
        group:
            wiring.group(each)
        localrule: each.runs == "locally"
        conda:
            wiring.environment(each)
        threads: wiring.threads(each)
        resources:
            **wiring.resources(each),
        params:
            job=wiring.job(each),
        shell:
            each.command
