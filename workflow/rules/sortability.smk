rule simulate:
    """Draw and measure some of one sortability study's random models."""
    input:
        records=wiring.inputs_of(plan, plan.simulate),
    output:
        record=f"{ROOT}/sortability/{{study}}-{{start}}.json",
    log:
        f"{LOGS}/sortability/{{study}}-{{start}}.log",
    wildcard_constraints:
        study=wiring.one_of(plan.studies),
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.simulate)
    resources:
        **wiring.resources_of(plan, plan.simulate, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.simulate),
    shell:
        RUN_JOB
