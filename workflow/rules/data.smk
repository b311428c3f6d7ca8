rule generate:
    """Sample one dataset. Its manifest lists the shards and comes last."""
    input:
        records=wiring.inputs_of(plan, plan.generate),
    output:
        manifest=f"{ROOT}/{manifest_path('{dataset}')}",
    log:
        f"{LOGS}/data/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.generate)
    resources:
        **wiring.resources_of(plan, plan.generate, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.generate),
    shell:
        RUN_JOB
