rule fit:
    """Train one method on one dataset with one seed."""
    input:
        records=wiring.inputs_of(plan, plan.fit),
    output:
        record=f"{ROOT}/{RUN}/fit.json",
        model=f"{ROOT}/{RUN}/model.safetensors",
        history=f"{ROOT}/{RUN}/history.jsonl",
        codes=f"{ROOT}/{RUN}/codes-test.safetensors",
    log:
        f"{LOGS}/{RUN}/fit.log",
    wildcard_constraints:
        method=wiring.method_names(trained=True),
    conda:
        TRAINING_ENVIRONMENT
    threads: wiring.threads_of(plan, plan.fit)
    resources:
        **wiring.resources_of(plan, plan.fit, MAX_RUNTIME),
        gpu=wiring.gpus_per_job(),
    params:
        job=wiring.json_of(plan.fit),
    shell:
        RUN_JOB


rule encode:
    """Take the codes of a method that needs no training, and so no GPU."""
    input:
        records=wiring.inputs_of(plan, plan.fit),
    output:
        record=f"{ROOT}/{RUN}/fit.json",
        model=f"{ROOT}/{RUN}/model.safetensors",
        history=f"{ROOT}/{RUN}/history.jsonl",
        codes=f"{ROOT}/{RUN}/codes-test.safetensors",
    log:
        f"{LOGS}/{RUN}/fit.log",
    wildcard_constraints:
        method=wiring.method_names(trained=False),
    group:
        wiring.experiment_of(plan)
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.fit)
    resources:
        **wiring.resources_of(plan, plan.fit, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.fit),
    shell:
        RUN_JOB


rule discover:
    """Find graphs over one run's learned variables."""
    input:
        records=wiring.inputs_of(plan, plan.discover),
    output:
        record=f"{ROOT}/{RUN}/discover.json",
    log:
        f"{LOGS}/{RUN}/discover.log",
    group:
        wiring.experiment_of(plan)
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.discover)
    resources:
        **wiring.resources_of(plan, plan.discover, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.discover),
    shell:
        RUN_JOB


rule select:
    """Pick the median seed by validation loss."""
    input:
        records=wiring.inputs_of(plan, plan.select),
    output:
        record=f"{ROOT}/runs/{{dataset}}/{{method}}/median/select.json",
    log:
        f"{LOGS}/runs/{{dataset}}/{{method}}/select.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: wiring.threads_of(plan, plan.select)
    resources:
        **wiring.resources_of(plan, plan.select, MAX_RUNTIME),
    params:
        job=wiring.json_of(plan.select),
    shell:
        RUN_JOB
