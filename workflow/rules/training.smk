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
    conda:
        ENVIRONMENT
    # Hardware stays out of params, so changing it never retrains.
    resources:
        gpu=wiring.gpus_per_job(),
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
    conda:
        ENVIRONMENT
    resources:
        gpu=wiring.gpus_per_job(),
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
    params:
        job=wiring.json_of(plan.select),
    shell:
        RUN_JOB
