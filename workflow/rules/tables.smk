# Targets that make one table, and only what it needs.


rule table1:
    """Table 2's main columns, with the Causal3DIdent datasets averaged."""
    input:
        wiring.target("table1"),


rule table2:
    """Each method's median run beside the published values, and a figure of the graphs."""
    input:
        wiring.target("table2"),


rule table4:
    """Explicit latent causal models on Causal3DIdent."""
    input:
        wiring.target("table4"),


rule table_scaling:
    """The mean and standard error of each metric at each size."""
    input:
        wiring.target("table_scaling"),


rule table_elcm_plus:
    """Table 4 for the explicit model with a solved encoder."""
    input:
        wiring.target("table_elcm_plus"),


rule table_discovery:
    """Graph finders on the same learned variables."""
    input:
        wiring.target("table_discovery"),


rule table_core:
    """The runs of `core`."""
    input:
        wiring.target("table_core"),


rule table_departures:
    """What each departure of the CPU presets changes."""
    input:
        wiring.target("table_departures"),


rule table_trust:
    """How often a fit is right, warned, or wrong in silence."""
    input:
        wiring.target("table_trust"),


rule table_environments:
    """The methods for unpaired data, beside trivial floors."""
    input:
        wiring.target("table_environments"),


rule table_sequences:
    """The methods for time series, beside trivial floors."""
    input:
        wiring.target("table_sequences"),


rule table_real:
    """The methods and graph finders on real measurements."""
    input:
        wiring.target("table_real"),


rule table_frontier:
    """ILCM-plus and pair lines on harder data."""
    input:
        wiring.target("table_frontier"),


rule table_ablation:
    """ILCM-plus without each of its ingredients."""
    input:
        wiring.target("table_ablation"),


rule table_plus:
    """ILCM-plus beside ILCM, on the paper's datasets."""
    input:
        wiring.target("table_plus"),


rule table_audit:
    """How sortable our own datasets are."""
    input:
        wiring.target("table_audit"),


rule table_comparison:
    """The methods of `comparison` side by side, with paired tests."""
    input:
        wiring.target("table_comparison"),


rule table_sweep:
    """The scores of every setting of each sweep."""
    input:
        wiring.target("table_sweep"),
