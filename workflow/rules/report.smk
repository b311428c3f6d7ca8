rule draw:
    """Draw one figure."""
    input:
        records=wiring.inputs_of(plan, plan.draw),
    output:
        record=f"{ROOT}/figures/{{name}}.json",
        picture=report(f"{ROOT}/figures/{{name}}.png", category="Figures"),
        files=[f"{ROOT}/figures/{{name}}.{suffix}" for suffix in ("pdf", "csv")],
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
        data=report(f"{ROOT}/tables/{{name}}.csv", category="Tables"),
        files=[f"{ROOT}/tables/{{name}}.{suffix}" for suffix in ("md", "tex")],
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


rule present:
    """Write report.html."""
    input:
        records=wiring.inputs_of(plan, plan.present),
    output:
        record=f"{ROOT}/report.json",
        page=report(f"{ROOT}/report.html", category="Verdicts"),
    log:
        f"{LOGS}/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.present)
    resources:
        **wiring.resources_of(plan, plan.present, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.present),
    shell:
        RUN_JOB


rule keep:
    """Update results/snapshot/. Its files are no outputs, or Snakemake would first delete them."""
    input:
        records=wiring.inputs_of(plan, plan.snapshot),
    output:
        record=f"{ROOT}/snapshot.json",
    log:
        f"{LOGS}/snapshot.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.snapshot)
    resources:
        **wiring.resources_of(plan, plan.snapshot, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.snapshot),
    shell:
        RUN_JOB
