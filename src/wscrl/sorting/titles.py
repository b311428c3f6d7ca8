"""The words for sortability's criteria and graphs, and for graph finders."""

CRITERION_TITLES = {"var": "Variance", "cev": "Cause-explained variance", "r2": "R²"}
SORTABILITY_TITLES = {"var": "Var-sortability", "cev": "CEV-sortability", "r2": "R²-sortability"}
FAMILY_TITLES = {"erdos-renyi": "Erdős–Rényi", "scale-free": "Scale-free"}
FINDER_TITLES = {
    "var-sortnregress": "Var-SortnRegress",
    "r2-sortnregress": "R²-SortnRegress",
    "random-sortnregress": "Random order",
    "pc": "PC",
    "boss": "BOSS",
    "ges": "GES",
    "enco": "ENCO",
    "heuristic": "ILCM-H",
    "paired": "Paired",
    "gies": "GIES",
    "dcdi": "DCDI",
    "exhaustive": "ELCM, exhaustive",
    "gumbel": "ELCM, Gumbel edges",
    "oriented": "ELCM, oriented edges",
    "permutation": "ELCM, permutations",
}
