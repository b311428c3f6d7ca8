# From a dataset's variables to images, and on to codes. This longest chain starts early.

render_job = wiring.stage("render")


rule render:
    """Render one shard of a dataset's images, with Blender or MuJoCo."""
    input:
        dataset=render_job.needs("generate"),
        meshes=render_job.needs("download"),
        changes=render_job.changes,
    output:
        record=f"{RESULTS}/rendered/{{dataset}}/{{part}}-{{start}}.json",
    log:
        f"{RESULTS}/logs/rendered/{{dataset}}/{{part}}-{{start}}.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
        start=NUMBER,
    priority: 1
    conda:
        wiring.environment()
    threads: render_job.threads
    resources:
        mem_mb=render_job.mem_mb,
        runtime=render_job.runtime,
    params:
        job=render_job.job,
    shell:
        # In a process of its own, since the renderers' libraries clash with torch's.
        "WSCRL_JOB_SERVER= " "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


assemble_job = wiring.stage("assemble")


rule assemble:
    """Check a dataset's shards, and list them as its images."""
    input:
        dataset=assemble_job.needs("generate"),
        shards=assemble_job.needs("render"),
        changes=assemble_job.changes,
    output:
        record=f"{RESULTS}/rendered/{{dataset}}/images.json",
    log:
        f"{RESULTS}/logs/rendered/{{dataset}}/images.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
    priority: 1
    conda:
        wiring.environment()
    threads: assemble_job.threads
    resources:
        mem_mb=assemble_job.mem_mb,
        runtime=assemble_job.runtime,
    params:
        job=assemble_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


reduce_job = wiring.stage("reduce")


rule reduce:
    """Reduce a dataset's images to a few numbers each, without its truth."""
    input:
        dataset=reduce_job.needs("generate"),
        images=reduce_job.needs("assemble"),
        changes=reduce_job.changes,
    output:
        record=f"{RESULTS}/reduced/{{dataset}}/reduce.json",
    log:
        f"{RESULTS}/logs/reduced/{{dataset}}.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
    priority: 1
    conda:
        wiring.environment(for_training=True)
    threads: reduce_job.threads
    resources:
        mem_mb=reduce_job.mem_mb,
        runtime=reduce_job.runtime,
        gpu=gpus_per_job(),
    params:
        job=reduce_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"
