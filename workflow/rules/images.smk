rule download:
    """Fetch the paper's objects, here: compute nodes may have no network."""
    input:
        records=wiring.inputs_of(plan, plan.download),
    output:
        record=f"{ROOT}/objects/download.json",
    log:
        f"{LOGS}/download.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.download)
    resources:
        **wiring.resources_of(plan, plan.download, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.download),
    shell:
        RUN_JOB


rule render:
    """Render one shard of a basis or of a split."""
    input:
        records=wiring.inputs_of(plan, plan.render),
    output:
        record=f"{ROOT}/rendered/{{dataset}}/{{part}}-{{start}}.json",
    log:
        f"{LOGS}/rendered/{{dataset}}/{{part}}-{{start}}.log",
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.render)
    resources:
        **wiring.resources_of(plan, plan.render, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.render),
    shell:
        RUN_JOB


rule assemble:
    """Check one dataset's shards and list them."""
    input:
        records=wiring.inputs_of(plan, plan.assemble),
    output:
        record=f"{ROOT}/rendered/{{dataset}}/images.json",
    log:
        f"{LOGS}/rendered/{{dataset}}/images.log",
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.assemble)
    resources:
        **wiring.resources_of(plan, plan.assemble, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.assemble),
    shell:
        RUN_JOB


rule reduce:
    """Condense one dataset's images with a β-VAE or principal components."""
    input:
        records=wiring.inputs_of(plan, plan.reduce),
    output:
        record=f"{ROOT}/reduced/{{dataset}}/reduce.json",
    log:
        f"{LOGS}/reduced/{{dataset}}.log",
    conda:
        TRAINING_ENVIRONMENT
    threads: wiring.threads_of(plan, plan.reduce)
    resources:
        **wiring.resources_of(plan, plan.reduce, MAX_RUNTIME),
        gpu=wiring.gpus_per_job(),
    params:
        job=wiring.json_of(plan.reduce),
    shell:
        RUN_JOB


rule depict:
    """Make the median run's traversals, replays or slots."""
    input:
        records=wiring.inputs_of(plan, plan.depict),
    output:
        record=f"{ROOT}/runs/{{dataset}}/{{method}}/median/depict.json",
    log:
        f"{LOGS}/runs/{{dataset}}/{{method}}/depict.log",
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.depict)
    resources:
        **wiring.resources_of(plan, plan.depict, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.depict),
    shell:
        RUN_JOB
