# Datasets, and the downloads that some need. Those stay local: nodes may have no network.

generate_job = wiring.stage("generate")
group_of_datasets = generate_job.group("datasets")


rule generate:
    """Sample a dataset from its causal model, read one from files, or derive one from another."""
    input:
        files=generate_job.needs("fetch", "fetch_photographs"),
        source=generate_job.needs("generate", "assemble"),
        changes=generate_job.changes,
    output:
        record=f"{RESULTS}/data/{{dataset}}/manifest.json",
    log:
        f"{RESULTS}/logs/data/{{dataset}}.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
    priority: wiring.toy_first(otherwise=2)
    group:
        # In its source's group, a dataset would wait for images that wait for that group.
        lambda wildcards: (
            None if wiring.plan.generate(**wildcards).needs else group_of_datasets(wildcards)
        )
    conda:
        wiring.environment()
    threads: generate_job.threads
    resources:
        mem_mb=generate_job.mem_mb,
        runtime=generate_job.runtime,
        turn=generate_job.turn,
    params:
        job=generate_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


download_job = wiring.stage("download")


rule download:
    """Download the meshes of Causal3DIdent's objects."""
    input:
        changes=download_job.changes,
    output:
        record=f"{RESULTS}/objects/download.json",
    log:
        f"{RESULTS}/logs/download.log",
    localrule: True
    conda:
        wiring.environment()
    params:
        job=download_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


fetch_job = wiring.stage("fetch")


rule fetch:
    """Download the real measurements, or copy them from `real.folder`."""
    input:
        changes=fetch_job.changes,
    output:
        record=f"{RESULTS}/real/files/fetch.json",
    log:
        f"{RESULTS}/logs/real/files/fetch.log",
    localrule: True
    conda:
        wiring.environment()
    params:
        job=fetch_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


fetch_photographs_job = wiring.stage("fetch_photographs")


rule fetch_photographs:
    """Download the light tunnel's photographs."""
    input:
        changes=fetch_photographs_job.changes,
    output:
        record=f"{RESULTS}/real/photographs/fetch.json",
    log:
        f"{RESULTS}/logs/real/photographs/fetch.log",
    localrule: True
    conda:
        wiring.environment()
    params:
        job=fetch_photographs_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"
