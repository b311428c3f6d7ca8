rule draw:
    """Draw one figure."""
    input:
        records=wiring.inputs_of(plan, plan.draw),
    output:
        record=f"{ROOT}/figures/{{name}}.json",
        files=[f"{ROOT}/figures/{{name}}.{suffix}" for suffix in wiring.FIGURE_FORMATS],
    log:
        f"{LOGS}/figures/{{name}}.log",
    wildcard_constraints:
        name=wiring.one_of(FIGURES),
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.draw)
    resources:
        **wiring.resources_of(plan, plan.draw, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.draw),
    shell:
        RUN_JOB


rule tabulate:
    """Write one table."""
    input:
        records=wiring.inputs_of(plan, plan.tabulate),
    output:
        record=f"{ROOT}/tables/{{name}}.json",
        files=[f"{ROOT}/tables/{{name}}.{suffix}" for suffix in wiring.TABLE_FORMATS],
    log:
        f"{LOGS}/tables/{{name}}.log",
    wildcard_constraints:
        name=wiring.one_of(TABLES),
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.tabulate)
    resources:
        **wiring.resources_of(plan, plan.tabulate, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.tabulate),
    shell:
        RUN_JOB


rule summarise:
    """Write metrics.csv and the scorecard."""
    input:
        records=wiring.inputs_of(plan, plan.summarise),
    output:
        record=f"{ROOT}/summary.json",
        files=TARGETS["scorecard"],
    log:
        f"{LOGS}/summary.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.summarise)
    resources:
        **wiring.resources_of(plan, plan.summarise, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.summarise),
    shell:
        RUN_JOB
