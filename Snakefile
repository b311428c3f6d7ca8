# The workflow is in workflow/. Add your own rules below, or include them from there.


include: "workflow/Snakefile"


rule default:
    """What a bare `snakemake` makes: the same as `all`."""
    input:
        rules.all.input,
