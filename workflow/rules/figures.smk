# Targets that make one figure, and only what it needs.


rule figure5:
    """Interventions inferred from Causal3DIdent pairs, and replayed."""
    input:
        wiring.target("figure5"),


rule figure8:
    """Traversals of the learned variables on Causal3DIdent."""
    input:
        wiring.target("figure8"),


rule figure9:
    """Traversals of the learned variables on CausalCircuit."""
    input:
        wiring.target("figure9"),


rule figure10:
    """Slot attention's slots on CausalCircuit."""
    input:
        wiring.target("figure10"),


rule figure11:
    """Errors in the learned graph, against the number of variables."""
    input:
        wiring.target("figure11"),


rule figure_disentanglement:
    """Disentanglement against the number of variables."""
    input:
        wiring.target("figure_disentanglement"),


rule figure_toy:
    """The toy in true, observed and learned coordinates."""
    input:
        wiring.target("figure_toy"),


rule figure_training:
    """The toy's training curves."""
    input:
        wiring.target("figure_training"),


rule figure_training_scaling:
    """The validation losses of `scaling`."""
    input:
        wiring.target("figure_training_scaling"),


rule figure_samples_causal3dident:
    """Sample pairs of Causal3DIdent."""
    input:
        wiring.target("figure_samples_causal3dident"),


rule figure_samples_causalcircuit:
    """Sample pairs of CausalCircuit."""
    input:
        wiring.target("figure_samples_causalcircuit"),


rule figure_limits:
    """ILCM's scores as each assumption is broken."""
    input:
        wiring.target("figure_limits"),


rule figure_frontier:
    """ILCM-plus and pair lines on harder data."""
    input:
        wiring.target("figure_frontier"),


rule figure_environments:
    """The methods for unpaired data, beside trivial floors."""
    input:
        wiring.target("figure_environments"),


rule figure_sequences:
    """The methods for time series, beside trivial floors."""
    input:
        wiring.target("figure_sequences"),


rule figure_chains:
    """Variance and R² along random causal chains."""
    input:
        wiring.target("figure_chains"),


rule figure_sortability_size:
    """Sortability against the size of random graphs."""
    input:
        wiring.target("figure_sortability_size"),


rule figure_sortnregress:
    """Sorting beside established graph finders."""
    input:
        wiring.target("figure_sortnregress"),


rule figure_comparison:
    """The methods and datasets of `comparison`, with every seed."""
    input:
        wiring.target("figure_comparison"),
