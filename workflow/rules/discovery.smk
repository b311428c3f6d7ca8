rule compare:
    """Run and time every graph finder on one dataset's true and learned variables."""
    input:
        records=wiring.inputs_of(plan, plan.compare),
    output:
        record=f"{ROOT}/discovery/{{dataset}}.json",
    log:
        f"{LOGS}/discovery/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.compare)
    resources:
        **wiring.resources_of(plan, plan.compare, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.compare),
    shell:
        RUN_JOB
