"""Sortability, SortnRegress and the simulations, against peers, closed forms and literal code."""

import json
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LassoLarsIC, LinearRegression

import wscrl
from wscrl.config.sortability import AnmSpec
from wscrl.graphs import member_of
from wscrl.report.audit import audit
from wscrl.sorting.baselines import equivalence_class
from wscrl.sorting.criteria import pair_counts, scores_of
from wscrl.sorting.moments import Moments
from wscrl.sorting.simulation import simulate
from wscrl.sorting.sortnregress import regress_along

CASES = ["er5", "er10", "er10_standardised", "sf10", "ties6", "sachs_obs"]
PEER_CRITERIA = {"var": "var", "r2": "r2", "cev": "snr"}
PEER_RULES = {
    "causaldisco": "lengths",
    "causaldisco_tol_1e-4": "lengths",
    "each_connected_pair_once": "connected",
    "causaldisco_adjacent_pairs_binary_graph": "adjacent",
}
seeds = st.integers(0, 2**32 - 1)
models = st.builds(
    lambda family, nodes, seed: wscrl.simulate(family, nodes, seed=seed, samples=200),
    st.sampled_from(["chain", "erdos-renyi", "scale-free"]),
    st.integers(2, 12),
    seeds,
)


def peer_case(folder, case):
    folder = folder / "sortability" / case
    expected = json.loads((folder / "expected.json").read_text())
    return pd.read_csv(folder / "data.csv"), pd.read_csv(folder / "graph.csv"), expected


@pytest.mark.parametrize("case", CASES)
def test_scores_and_sortabilities_equal_the_peers(case, third_party_data):
    data, edges, expected = peer_case(third_party_data, case)
    graph = nx.from_pandas_edgelist(edges, create_using=nx.DiGraph)
    graph.add_nodes_from(data)
    adjacency = nx.to_numpy_array(graph, list(data), dtype=bool)

    for ours, theirs in PEER_CRITERIA.items():
        values = scores_of(ours, Moments(data.to_numpy(float)), adjacency).values
        assert values == pytest.approx(
            [expected["scores"][theirs][name] for name in data], abs=1e-9
        )
        for key, rule in PEER_RULES.items():
            if f"{key}.{theirs}_sortability" not in expected["do_not_assert"]:
                share = wscrl.sortability(data, edges, ours, pairs=rule)
                assert share == pytest.approx(expected[key][f"{theirs}_sortability"], abs=1e-12)


@pytest.mark.parametrize("case", CASES)
def test_sortnregress_finds_the_peers_edges_and_weights(case, third_party_data):
    data, _, expected = peer_case(third_party_data, case)

    for key in {"var_sortnregress", "r2_sortnregress"} - set(expected["do_not_assert"]):
        found = nx.get_edge_attributes(wscrl.discover(data, key.replace("_", "-")), "weight")
        assert found == pytest.approx({(s, t): w for s, t, w in expected[key]["edges"]}, abs=1e-6)


@given(st.integers(2, 9), st.floats(0.1, 1), seeds)
def test_pairs_count_as_their_enumerated_paths_say(nodes, density, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(nodes)
    adjacency = np.triu(rng.random((nodes, nodes)) < density, 1)[np.ix_(order, order)]
    graph = nx.DiGraph(adjacency)
    lengths = np.array(
        [
            [
                len({len(path) for path in nx.all_simple_paths(graph, i, j)}) * (i != j)
                for j in range(nodes)
            ]
            for i in range(nodes)
        ]
    )

    np.testing.assert_array_equal(pair_counts(adjacency, "lengths"), lengths)
    np.testing.assert_array_equal(pair_counts(adjacency, "connected"), lengths > 0)


def test_a_hand_worked_triangle():
    # a → b falls, b → c rises, and a → c rises by paths of two lengths.
    data = pd.DataFrame({"a": [-2, 0, 2], "b": [1, -1, 0], "c": [0, 3, -3]})
    graph = [("a", "b"), ("b", "c"), ("a", "c")]

    assert wscrl.sortability(data, graph) == 3 / 4
    assert wscrl.sortability(data, graph, pairs="connected") == 2 / 3
    assert wscrl.sortability(data, graph, lambda x: -x.var(axis=0)) == 1 / 4
    assert wscrl.sortability(data, graph, lambda x: [1, 1, 0]) == 1 / 8
    assert wscrl.sortability(data, graph, tolerance=0.6) == 2 / 4


@given(models, seeds)
def test_r2_results_do_not_change_with_units_offsets_or_column_order(model, seed):
    (data, graph), rng = model, np.random.default_rng(seed)
    units = pd.Series(10.0 ** rng.uniform(-100, 100, len(graph)), data.columns)
    units *= rng.choice([-1, 1], len(graph))
    other = ((data + rng.uniform(-1e3, 1e3, len(graph))) * units)[rng.permutation(data.columns)]

    for criterion in ("r2", "cev"):
        assert wscrl.sortability(other, graph, criterion) == wscrl.sortability(
            data, graph, criterion
        )
    found, expected = (nx.get_edge_attributes(wscrl.discover(d), "weight") for d in (other, data))
    assert {(s, t): w * units[s] / units[t] for (s, t), w in found.items()} == pytest.approx(
        expected
    )


@given(models)
def test_standardised_data_have_a_var_sortability_of_one_half(model):
    data, graph = model
    standardised = ((data - data.mean()) / data.std()).round(4)

    assert wscrl.sortability(standardised, graph, "var") == 0.5


@given(models)
def test_reversing_the_graph_gives_the_complement(model):
    data, graph = model

    shares = [wscrl.sortability(data, each, "r2") for each in (graph, graph.reverse())]
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(("nodes", "seed"), [(6, 0), (25, 1), (60, 2)])
def test_the_lasso_equals_scikit_learns_on_the_rows_themselves(nodes, seed):
    rng = np.random.default_rng(seed)
    x = simulate("erdos-renyi", nodes, AnmSpec(weights=(0.5, 1), samples=400), rng).values
    literal = np.zeros((nodes, nodes))
    for k in range(1, nodes):
        sizes = np.abs(LinearRegression().fit(x[:, :k], x[:, k]).coef_)
        literal[:k, k] = LassoLarsIC("bic").fit(x[:, :k] * sizes, x[:, k]).coef_ * sizes

    np.testing.assert_allclose(regress_along(Moments(x), np.arange(nodes)), literal, atol=1e-6)


def test_r2_stays_exact_where_variances_span_sixteen_orders_of_magnitude():
    spec = AnmSpec(weights=(3, 3), noise_std=(1, 1), samples=20_000)
    model = simulate("chain", 18, spec, np.random.default_rng(0))
    keys = scores_of("r2", Moments(model.values)).keys

    # 1 / (1 - R²) is the variance times the precision, which is 1 + w² before the chain's end.
    np.testing.assert_allclose(keys, model.values.var(axis=0) * [*[10] * 17, 1], rtol=0.05)


@pytest.mark.parametrize("noise", ["gaussian", "uniform", "laplace", "exponential", "gumbel"])
def test_chain_variances_match_the_closed_form(noise):
    model = simulate("chain", 8, AnmSpec(noise=noise, samples=200_000), np.random.default_rng(1))
    w, stds = model.weights.diagonal(1), model.noise_stds
    closed = np.array(
        [sum(stds[i] ** 2 * np.prod(w[i:p]) ** 2 for i in range(p + 1)) for p in range(8)]
    )
    moments = Moments(model.values)

    np.testing.assert_allclose(scores_of("var", moments).values, closed, rtol=0.02)
    np.testing.assert_allclose(
        scores_of("cev", moments, model.adjacency).values, 1 - stds**2 / closed, atol=0.01
    )
    family = getattr(
        stats, {"gaussian": "norm", "exponential": "expon", "gumbel": "gumbel_r"}.get(noise, noise)
    )
    assert (
        stats.kstest(model.values[:, 0] / stds[0] * family.std() + family.mean(), family.cdf).pvalue
        > 1e-3
    )


def test_stepwise_standardisation_stops_the_growth_that_standardising_at_the_end_keeps():
    def explained(scale):
        spec = AnmSpec(weights=(2, 2), noise_std=(1, 1), scale=scale, samples=100_000)
        model = simulate("chain", 6, spec, np.random.default_rng(0))
        np.testing.assert_allclose(model.values.std(axis=0), 1)
        return scores_of("cev", Moments(model.values), model.adjacency).values[1:]

    np.testing.assert_allclose(explained("stepwise"), 4 / 5, atol=0.005)
    np.testing.assert_allclose(
        explained("standardised"), 1 - 3 / (4.0 ** np.arange(2, 7) - 1), atol=0.005
    )


@given(seeds)
def test_random_graphs_have_the_degrees_weights_and_hubs_asked_for(seed):
    _, even = wscrl.simulate("erdos-renyi", 30, seed=seed, in_degree=3, weights=(1, 2), samples=10)
    _, effects = wscrl.simulate("scale-free", 30, seed=seed, samples=10)
    _, causes = wscrl.simulate("scale-free", 30, seed=seed, hubs="causes", signed=False, samples=10)
    weights = np.array([*nx.get_edge_attributes(even, "weight").values()])

    assert all(map(nx.is_directed_acyclic_graph, (even, effects, causes)))
    assert len(weights) == 90
    assert weights.min() < -1 <= 1 <= np.abs(weights).min() <= np.abs(weights).max() <= 2
    assert min(nx.get_edge_attributes(causes, "weight").values()) > 0
    assert max(dict(effects.out_degree).values()) == max(dict(causes.in_degree).values()) == 2
    assert not np.array_equal(np.triu(nx.to_numpy_array(even)), nx.to_numpy_array(even))


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ((0.5, 2), pytest.approx(0.16, abs=0.005)),  # The slides' value.
        ((0.5, 1), pytest.approx(math.log(2) - 1)),
        ((-1, 1), pytest.approx(-1)),
        ((3, 3), pytest.approx(math.log(3))),
        (stats.uniform(-1, 3), pytest.approx(2 * math.log(2) / 3 - 1)),
        (stats.norm(), pytest.approx(-(np.euler_gamma + math.log(2)) / 2)),
        (stats.norm(100, 1e-3), pytest.approx(math.log(100))),
    ],
)
def test_the_divergence_criterion(weights, expected):
    assert wscrl.expected_log_weight(weights) == expected


def test_every_form_of_a_graph_gives_the_same():
    data, graph = wscrl.simulate("erdos-renyi", 6, seed=3, in_degree=1)
    matrix, frame = nx.to_numpy_array(graph), nx.to_pandas_adjacency(graph)
    forms = [
        list(graph.edges),
        graph.edges,
        np.array(graph.edges),
        nx.to_pandas_edgelist(graph),
        matrix,
    ]
    forms += [
        matrix.tolist(),
        nx.to_scipy_sparse_array(graph),
        frame.iloc[::-1],
        pd.DataFrame(matrix),
    ]
    forms += [frame.reset_index(drop=True), [(s.upper(), t) for s, t in graph.edges]]
    expected = wscrl.sortability(data, graph, "r2")

    assert 0 < expected < 1
    assert [wscrl.sortability(data, form, "r2") for form in forms] == [expected] * len(forms)
    assert wscrl.sortability(data.to_numpy(), matrix, "r2") == expected
    assert wscrl.sortability(data.to_numpy(), [*map(tuple, np.argwhere(matrix))], "r2") == expected


def test_an_interval_covers_the_value_narrows_with_rows_and_follows_its_seed():
    def interval(samples, seed=0):
        data, graph = wscrl.simulate("erdos-renyi", 15, weights=(0.3, 0.8), samples=samples)
        low, high = wscrl.sortability_interval(data, graph, "r2", bootstrap=60, seed=seed)
        assert low <= wscrl.sortability(data, graph, "r2") <= high
        return high - low

    assert interval(60) == interval(60) != interval(60, seed=1)
    assert interval(20_000) < interval(60) / 3


def test_a_strong_edge_is_stable_and_its_interval_has_the_width_of_its_standard_error():
    rng = np.random.default_rng(0)
    cause, noise, stranger = rng.standard_normal((3, 2500))
    data = np.stack([cause, 2 * cause + noise, stranger], axis=1)

    ((source, target, edge),) = wscrl.discover(data, "var-sortnregress", bootstrap=400).edges(
        data=True
    )

    assert (source, target, edge["stability"]) == (0, 1, 1)
    assert edge["high"] - edge["low"] == pytest.approx(2 * 1.96 / 50, rel=0.2)


GOOD = pd.DataFrame(np.random.default_rng(0).random((9, 3)), columns=[*"abc"], index=range(10, 19))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": GOOD.mask(GOOD.iloc[2, 1] == GOOD)}, "Row 12, column 'b': nan is not a finite"),
        ({"data": GOOD.assign(b="text")}, "Row 10, column 'b': text is not"),
        ({"data": GOOD.assign(c=pd.array([None] * 9, "Float64"))}, "Row 10, column 'c'"),
        ({"data": GOOD.assign(c=1.5)}, "'c' is constant"),
        ({"data": GOOD.assign(c=GOOD.a - 3 * GOOD.b)}, "'c' is a linear function of 'a', 'b'"),
        ({"data": GOOD.set_axis([*"aba"], axis=1)}, "two columns named 'a'"),
        ({"data": GOOD[:3]}, "more rows than columns"),
        (
            {"data": np.ma.masked_equal(GOOD.to_numpy(), GOOD.iloc[2, 1]), "graph": [(0, 1)]},
            "Row 2, column 1",
        ),
        ({"data": GOOD.assign(c=GOOD.a + 10_000)}, "'c' is a linear function of 'a'"),
        ({"graph": None}, "not None"),
        ({"data": GOOD.a}, r"shape \(rows, columns\), not \(9,\)"),
        ({"data": np.zeros((3, 2001))}, "2001 columns"),
        ({"graph": []}, "no edges, so sortability is undefined"),
        ({"graph": [("a", "z")]}, "node 'z' is not one of the data's columns: a, b, c"),
        ({"graph": [("a", "b"), ("b", "A")]}, "cycle (a → b → a|b → a → b)"),
        ({"graph": np.ones((2, 2))}, r"shape \(3, 3\), not \(2, 2\)"),
        ({"graph": nx.Graph([("a", "b")])}, "must be directed"),
        ({"graph": "graph.csv"}, "tuples or a matrix"),
        ({"criterion": "snr"}, "one of 'var', 'r2', 'cev', not 'snr'"),
        ({"criterion": np.mean}, r"must return the shape \(3,\), not \(\)"),
        ({"pairs": "all"}, "pairs must be one of"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        wscrl.sortability(**{"data": GOOD, "graph": [("a", "b")], "criterion": "r2"} | arguments)


@given(st.integers(2, 8), seeds)
def test_a_member_of_a_class_keeps_its_skeleton_and_its_colliders(nodes, seed):
    rng = np.random.default_rng(seed)
    dag = np.triu(rng.random((nodes, nodes)) < 0.5, 1)

    def colliders(graph):
        return {(*sorted((a, b)), c) for a, c, b in nx.dag.v_structures(nx.DiGraph(graph))}

    pattern = dag | dag.T
    for a, b, c in colliders(dag):
        pattern[c, [a, b]] = False
    member, tangled = (
        member_of(pattern, rng),
        member_of(rng.random((nodes, nodes)) < 0.5 * (1 - np.eye(nodes)), rng),
    )

    np.testing.assert_array_equal(member | member.T, dag | dag.T)
    assert colliders(member) == colliders(dag)
    assert all(nx.is_directed_acyclic_graph(nx.DiGraph(graph)) for graph in (member, tangled))


@pytest.mark.parametrize("baseline", ["pc", "boss", "ges"])
def test_a_baseline_directs_a_collider_and_leaves_a_lone_edge_open(baseline):
    a, b, c, d, e = np.random.default_rng(0).standard_normal((5, 3000))

    found = equivalence_class(baseline, np.stack([a, b, a + b + c, d, d + e], axis=1), seed=0)

    assert np.argwhere(found).tolist() == [[0, 2], [1, 2], [3, 4], [4, 3]]


def test_the_audit_follows_the_matching_and_learns_nothing_from_the_columns_order():
    spec = AnmSpec(weights=(1, 2), noise_std=(1, 1), samples=5000)
    model = simulate("chain", 8, spec, np.random.default_rng(0))
    z, true = model.values, model.adjacency

    mirrored = audit(z[:, ::-1], true, np.arange(8)[::-1])
    standardised = audit(z / z.std(axis=0), true, np.arange(8))

    assert (mirrored["var_sortability"], mirrored["var_shd"]) == (1, 0)
    assert standardised["var_sortability"] == 0.5
    assert standardised["var_shd"] > 3
    assert "r2_sortability" not in audit(z, np.zeros_like(true), np.arange(8))
    assert audit(z * np.arange(8), true, np.arange(8))["note"] == "degenerate"


def test_ties_follow_neither_the_alphabet_nor_the_columns(caplog):
    data, graph = wscrl.simulate("chain", 10, scale="standardised", seed=1)
    found = [
        set(wscrl.discover(d, "var-sortnregress").edges) for d in (data, data[data.columns[::-1]])
    ]
    cause, noise = np.random.default_rng(0).standard_normal((2, 500))

    assert found[0] == found[1] != set(graph.edges)
    assert "All columns tie" in caplog.text
    assert (
        audit(np.c_[cause, cause + noise], np.eye(2, k=1, dtype=bool), np.arange(2))["r2_shd"]
        == 0.5
    )


def test_the_example_in_the_docs_runs_as_written(repository):
    text = (repository / "docs/sortability.md").read_text(encoding="utf-8")
    names = {}

    exec(text.split("```python")[1].split("```")[0], names)

    shares = [wscrl.sortability(names["data"], names["graph"], name) for name in ("var", "r2")]
    assert shares[0] == 0.5 < 0.8 < shares[1]
