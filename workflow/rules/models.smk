# One run for each dataset, method and seed. Of these rules, only `score` opens the truth.

FITTED = {name: entry for name, entry in METHODS.items() if not entry.reads_truth}
ON_A_GPU = [name for name, entry in FITTED.items() if entry.trained and "pairs" in entry.kinds]
GPU_METHOD = one_of(ON_A_GPU)
CPU_METHOD = one_of(name for name in FITTED if name not in ON_A_GPU)

fit_job = wiring.stage("fit")


rule fit:
    """Train one method on one dataset with one seed, and encode the held-out data."""
    input:
        dataset=fit_job.needs("generate"),
        images=fit_job.needs("assemble"),
        reduced=fit_job.needs("reduce"),
        changes=fit_job.changes,
    output:
        record=f"{RESULTS}/{RUN}/fit.json",
        weights=f"{RESULTS}/{RUN}/model.safetensors",
        history=f"{RESULTS}/{RUN}/history.jsonl",
        codes=f"{RESULTS}/{RUN}/codes-test.safetensors",
    log:
        f"{RESULTS}/logs/{RUN}/fit.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        method=GPU_METHOD,
        seed=SEED,
    priority: wiring.toy_first()
    conda:
        wiring.environment(for_training=True)
    threads: fit_job.threads
    resources:
        mem_mb=fit_job.mem_mb,
        runtime=fit_job.runtime,
        gpu=gpus_per_job(),
    params:
        job=fit_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


encode_job = wiring.stage("fit")


rule encode:
    """The same as `fit`, without a GPU: for closed forms, `auto`, commands, environments and series."""
    input:
        dataset=encode_job.needs("generate"),
        images=encode_job.needs("assemble"),
        reduced=encode_job.needs("reduce"),
        changes=encode_job.changes,
    output:
        record=f"{RESULTS}/{RUN}/fit.json",
        weights=f"{RESULTS}/{RUN}/model.safetensors",
        history=f"{RESULTS}/{RUN}/history.jsonl",
        codes=f"{RESULTS}/{RUN}/codes-test.safetensors",
    log:
        f"{RESULTS}/logs/{RUN}/fit.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        method=CPU_METHOD,
        seed=SEED,
    priority: wiring.toy_first()
    group:
        encode_job.group()
    conda:
        wiring.environment()
    threads: encode_job.threads
    resources:
        mem_mb=encode_job.mem_mb,
        runtime=encode_job.runtime,
        turn=encode_job.turn,
    params:
        job=encode_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


discover_job = wiring.stage("discover")


rule discover:
    """Find the causal graph over one run's learned variables, or over a task's observed ones."""
    input:
        dataset=discover_job.needs("generate"),
        images=discover_job.needs("assemble"),
        reduced=discover_job.needs("reduce"),
        model=discover_job.needs("fit"),
        changes=discover_job.changes,
    output:
        record=f"{RESULTS}/{RUN}/discover.json",
    log:
        f"{RESULTS}/logs/{RUN}/discover.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        method=ANY_METHOD,
        seed=SEED,
    priority: wiring.toy_first()
    group:
        discover_job.group()
    conda:
        wiring.environment()
    threads: discover_job.threads
    resources:
        mem_mb=discover_job.mem_mb,
        runtime=discover_job.runtime,
        turn=discover_job.turn,
    params:
        job=discover_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


score_job = wiring.stage("score")


rule score:
    """Compare one run's variables, targets and graph with the truth."""
    input:
        dataset=score_job.needs("generate"),
        model=score_job.needs("fit"),
        graphs=score_job.needs("discover"),
        changes=score_job.changes,
    output:
        record=f"{RESULTS}/{RUN}/score.json",
    log:
        f"{RESULTS}/logs/{RUN}/score.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        method=ANY_METHOD,
        seed=SEED,
    priority: wiring.toy_first()
    group:
        score_job.group()
    conda:
        wiring.environment()
    threads: score_job.threads
    resources:
        mem_mb=score_job.mem_mb,
        runtime=score_job.runtime,
        turn=score_job.turn,
    params:
        job=score_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


select_job = wiring.stage("select")


rule select:
    """Pick a method's median seed on one dataset, by validation loss."""
    input:
        models=select_job.needs("fit"),
        changes=select_job.changes,
    output:
        record=f"{RESULTS}/runs/{{dataset}}/{{method}}/median/select.json",
    log:
        f"{RESULTS}/logs/runs/{{dataset}}/{{method}}/select.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        method=ANY_METHOD,
    priority: wiring.toy_first()
    localrule: True
    conda:
        wiring.environment()
    params:
        job=select_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


decode_traversals_job = wiring.stage("decode_traversals")


rule decode_traversals:
    """Decode the median seed's traversals, replays or slots, for the figures of images."""
    input:
        dataset=decode_traversals_job.needs("generate"),
        images=decode_traversals_job.needs("assemble"),
        reduced=decode_traversals_job.needs("reduce"),
        median=decode_traversals_job.needs("select"),
        models=decode_traversals_job.needs("fit"),
        changes=decode_traversals_job.changes,
    output:
        record=f"{RESULTS}/runs/{{dataset}}/{{method}}/median/depict.json",
    log:
        f"{RESULTS}/logs/runs/{{dataset}}/{{method}}/depict.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        method=ANY_METHOD,
    conda:
        wiring.environment()
    threads: decode_traversals_job.threads
    resources:
        mem_mb=decode_traversals_job.mem_mb,
        runtime=decode_traversals_job.runtime,
    params:
        job=decode_traversals_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"
