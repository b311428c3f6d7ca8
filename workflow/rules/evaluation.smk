rule score:
    """Compare one run with the truth."""
    input:
        records=wiring.inputs_of(plan, plan.score),
    output:
        record=f"{ROOT}/{RUN}/score.json",
    log:
        f"{LOGS}/{RUN}/score.log",
    group:
        wiring.experiment_of(plan)
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.score)
    resources:
        **wiring.resources_of(plan, plan.score, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.score),
    shell:
        RUN_JOB


rule collect:
    """Gather an experiment's results, refusing any made with other settings."""
    input:
        records=wiring.inputs_of(plan, plan.collect),
    output:
        record=f"{ROOT}/experiments/{{experiment}}.json",
    log:
        f"{LOGS}/experiments/{{experiment}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.collect)
    resources:
        **wiring.resources_of(plan, plan.collect, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.collect),
    shell:
        RUN_JOB
