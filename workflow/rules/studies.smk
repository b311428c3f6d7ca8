# Studies of graph finders and of sortability, which train no representation.

control_job = wiring.stage("control")


rule control:
    """Run ENCO on a dataset's true variables, to tell its errors from ILCM's."""
    input:
        dataset=control_job.needs("generate"),
        changes=control_job.changes,
    output:
        record=f"{RESULTS}/controls/{{dataset}}.json",
    log:
        f"{RESULTS}/logs/controls/{{dataset}}.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
    priority: wiring.toy_first()
    conda:
        wiring.environment()
    threads: control_job.threads
    resources:
        mem_mb=control_job.mem_mb,
        runtime=control_job.runtime,
    params:
        job=control_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


compare_job = wiring.stage("compare")


rule compare:
    """Run every graph finder on the variables of ILCM's median seed."""
    input:
        dataset=compare_job.needs("generate"),
        images=compare_job.needs("assemble"),
        reduced=compare_job.needs("reduce"),
        median=compare_job.needs("select"),
        models=compare_job.needs("fit"),
        scores=compare_job.needs("score"),
        changes=compare_job.changes,
    output:
        record=f"{RESULTS}/discovery/{{dataset}}.json",
    log:
        f"{RESULTS}/logs/discovery/{{dataset}}.log",
    wildcard_constraints:
        dataset=ANY_DATASET,
    conda:
        wiring.environment()
    threads: compare_job.threads
    resources:
        mem_mb=compare_job.mem_mb,
        runtime=compare_job.runtime,
    params:
        job=compare_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


simulate_job = wiring.stage("simulate")


rule simulate:
    """Draw some random models of a sortability study, and measure them."""
    input:
        changes=simulate_job.changes,
    output:
        record=f"{RESULTS}/sortability/{{study}}-{{start}}.json",
    log:
        f"{RESULTS}/logs/sortability/{{study}}-{{start}}.log",
    wildcard_constraints:
        study=one_of(wiring.plan.studies),
        start=NUMBER,
    group:
        simulate_job.group("studies")
    conda:
        wiring.environment()
    threads: simulate_job.threads
    resources:
        mem_mb=simulate_job.mem_mb,
        runtime=simulate_job.runtime,
        turn=simulate_job.turn,
    params:
        job=simulate_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"
