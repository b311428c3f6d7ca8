# Targets that run an experiment, and make its tables and figures.


rule toy:
    """Two variables behind a random flow (Section D.2)."""
    input:
        wiring.target("toy"),


rule causal3dident:
    """Six datasets of rendered objects (Section D.3)."""
    input:
        wiring.target("causal3dident"),


rule causalcircuit:
    """A robot arm and three lights (Section D.4)."""
    input:
        wiring.target("causalcircuit"),


rule scaling:
    """Linear models of 2 to 20 variables (Section D.5)."""
    input:
        wiring.target("scaling"),


rule elcm:
    """Explicit latent causal models and graph finders (Section E)."""
    input:
        wiring.target("elcm"),


rule sortability:
    """The studies of Reisach et al., and how sortable our own datasets are."""
    input:
        wiring.target("sortability"),


rule limits:
    """ILCM as each assumption of the theorem is broken by degrees."""
    input:
        wiring.target("limits"),


rule frontier:
    """ILCM-plus on larger and harder systems than the paper's."""
    input:
        wiring.target("frontier"),


rule plus:
    """ILCM-plus on the paper's datasets."""
    input:
        wiring.target("plus"),


rule environments:
    """Unpaired data from several environments."""
    input:
        wiring.target("environments"),


rule sequences:
    """Time series with actions."""
    input:
        wiring.target("sequences"),


rule own:
    """Your own datasets, from `own.data` and `plugins`."""
    input:
        wiring.target("own"),


rule core:
    """The toy, and ILCM at four sizes of `scaling`. Not in `all`."""
    input:
        wiring.target("core"),


rule circuit_codes:
    """CausalCircuit with the paper's training, on our reducer's codes. Not in `all`."""
    input:
        wiring.target("circuit_codes"),


rule departures:
    """ILCM with the CPU presets' departures undone one at a time. Not in `all`."""
    input:
        wiring.target("departures"),


rule trust:
    """How often `wscrl fit` is wrong without a warning. Not in `all`."""
    input:
        wiring.target("trust"),


rule real:
    """Real measurements, which are downloaded. Not in `all`."""
    input:
        wiring.target("real"),


rule comparison:
    """Any methods on any datasets, for a paper. Not in `all`."""
    input:
        wiring.target("comparison"),


rule sweep:
    """Every setting of each sweep, as a run of its own. Not in `all`."""
    input:
        wiring.target("sweep"),


rule scorecard:
    """Each published value beside ours, after running every experiment."""
    input:
        wiring.target("scorecard"),


rule report:
    """The page report.html, after running every experiment."""
    input:
        wiring.target("report"),
