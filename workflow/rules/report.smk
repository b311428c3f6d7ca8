# From the runs' scores to tables, figures and verdicts. Each job takes seconds, and stays local.

collect_job = wiring.stage("collect")


rule collect:
    """Gather one experiment's results."""
    input:
        datasets=collect_job.needs("generate", "assemble"),
        runs=collect_job.needs("fit", "discover", "score", "select", "decode_traversals"),
        studies=collect_job.needs("control", "compare", "simulate"),
        changes=collect_job.changes,
    output:
        record=f"{RESULTS}/experiments/{{experiment}}.json",
    log:
        f"{RESULTS}/logs/experiments/{{experiment}}.log",
    wildcard_constraints:
        experiment=one_of(COLLECTIONS),
    priority: wiring.toy_first()
    localrule: True
    conda:
        wiring.environment()
    params:
        job=collect_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


tabulate_job = wiring.stage("tabulate")


rule tabulate:
    """Write one table, as CSV, Markdown and LaTeX."""
    input:
        experiments=tabulate_job.needs("collect"),
        changes=tabulate_job.changes,
    output:
        record=f"{RESULTS}/tables/{{name}}.json",
        csv=report(f"{RESULTS}/tables/{{name}}.csv", category="Tables"),
        markdown=f"{RESULTS}/tables/{{name}}.md",
        latex=f"{RESULTS}/tables/{{name}}.tex",
    log:
        f"{RESULTS}/logs/tables/{{name}}.log",
    wildcard_constraints:
        name=one_of(TABLES),
    localrule: True
    conda:
        wiring.environment()
    params:
        job=tabulate_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


draw_job = wiring.stage("draw")


rule draw:
    """Draw one figure, and write the values that it plots."""
    input:
        experiments=draw_job.needs("collect"),
        changes=draw_job.changes,
    output:
        record=f"{RESULTS}/figures/{{name}}.json",
        png=report(f"{RESULTS}/figures/{{name}}.png", category="Figures"),
        pdf=f"{RESULTS}/figures/{{name}}.pdf",
        csv=f"{RESULTS}/figures/{{name}}.csv",
        latex=f"{RESULTS}/figures/{{name}}.tex",
    log:
        f"{RESULTS}/logs/figures/{{name}}.log",
    wildcard_constraints:
        name=one_of(FIGURES),
    localrule: True
    conda:
        wiring.environment()
    params:
        job=draw_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


summarise_job = wiring.stage("summarise")


rule summarise:
    """Write every run's metrics, and set each published value beside ours."""
    input:
        experiments=summarise_job.needs("collect"),
        changes=summarise_job.changes,
    output:
        record=f"{RESULTS}/summary.json",
        metrics=f"{RESULTS}/metrics.csv",
        scorecard=f"{RESULTS}/scorecard.csv",
        csv=f"{RESULTS}/tables/scorecard.csv",
        markdown=f"{RESULTS}/tables/scorecard.md",
        latex=f"{RESULTS}/tables/scorecard.tex",
    log:
        f"{RESULTS}/logs/summary.log",
    localrule: True
    conda:
        wiring.environment()
    params:
        job=summarise_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


build_report_job = wiring.stage("build_report")


rule build_report:
    """Judge the papers' claims, and put them on one page with every table and figure."""
    input:
        experiments=build_report_job.needs("collect"),
        figures=build_report_job.needs("draw"),
        tables=build_report_job.needs("tabulate"),
        changes=build_report_job.changes,
    output:
        record=f"{RESULTS}/report.json",
        page=report(f"{RESULTS}/report.html", category="Verdicts"),
    log:
        f"{RESULTS}/logs/report.log",
    localrule: True
    conda:
        wiring.environment()
    params:
        job=build_report_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"


snapshot_job = wiring.stage("snapshot")


rule snapshot:
    """Update the committed results in results/snapshot/."""
    input:
        experiments=snapshot_job.needs("collect"),
        figures=snapshot_job.needs("draw"),
        tables=snapshot_job.needs("tabulate"),
        changes=snapshot_job.changes,
    # The snapshot's files are no outputs, or Snakemake would first delete them.
    output:
        record=f"{RESULTS}/snapshot.json",
    log:
        f"{RESULTS}/logs/snapshot.log",
    localrule: True
    conda:
        wiring.environment()
    params:
        job=snapshot_job.job,
    shell:
        "exec wscrl stage --threads {threads} --log {log:q} <<< {params.job:q}"
