"""`discover`: its default, its independence of the columns' order, and the rows that it refuses."""

import json
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from wscrl import discover, simulate, sortability_interval
from wscrl.errors import InputError
from wscrl.evaluation.metrics.graph_distance import shd
from wscrl.graphs import all_dags, with_cycles_undecided
from wscrl.sorting import boss
from wscrl.sorting.finders import class_of
from wscrl.sorting.independence import dependence_of_rows

DAGS = all_dags(4)


def colliders(dag):
    apart = ~(dag | dag.T)
    return {(a, b, c) for a, c in np.argwhere(dag) for b in range(a) if dag[b, c] and apart[a, b]}


@given(st.sampled_from(DAGS))
def test_an_equivalence_class_is_the_union_of_the_dags_with_its_skeleton_and_colliders(dag):
    members = [
        other
        for other in DAGS
        if np.array_equal(other | other.T, dag | dag.T) and colliders(other) == colliders(dag)
    ]

    assert np.array_equal(class_of(dag), np.any(members, axis=0))


@given(st.integers(0, 1000))
def test_boss_reaches_the_lowest_bic_of_all_dags(seed):
    data = simulate("erdos-renyi", 4, seed=seed, in_degree=1, samples=2000)[0].to_numpy()
    correlations = np.corrcoef(data.T)

    def bic(dag):
        total = boss.PENALTY * np.log(len(data)) * dag.sum()
        for effect, parents in enumerate(dag.T):
            known = correlations[parents]
            explained = known[:, effect] @ np.linalg.solve(known[:, parents], known[:, effect])
            total += len(data) * np.log(1 - explained)
        return total

    assert bic(boss.find_dag(correlations, len(data), 0)) == pytest.approx(min(map(bic, DAGS)))


@pytest.mark.parametrize("seed", range(200, 205))
def test_the_default_finds_graphs_where_sorting_does_not(seed):
    data, graph = simulate("erdos-renyi", 10, seed=seed, scale="stepwise", samples=3000)
    true = nx.to_numpy_array(graph, [*data], weight=None) > 0

    found = nx.to_numpy_array(discover(data), [*data], weight=None) > 0

    assert shd(class_of(true), found) <= true.sum() / 4


@pytest.mark.parametrize("method", ["boss", "pc", "gies"])
def test_causes_first_and_effects_first_give_the_same_graph(method, wscrl, tmp_path):
    data, graph = simulate("erdos-renyi", 10, seed=205, in_degree=3)
    order, found = [*nx.topological_sort(graph)], []

    for columns in (order, order[::-1]):
        data[columns].to_csv(tmp_path / "data.csv", index=False)
        edges = json.loads(
            wscrl("discover", tmp_path / "data.csv", "--method", method, "--json")[1]
        )
        found.append({(edge["source"], edge["target"]) for edge in edges["edges"]})

    assert found[0] == found[1] != set()


def test_pc_returns_no_cycle_of_directed_edges():
    for seed in range(200, 240):
        graph = discover(simulate("erdos-renyi", 8, seed=seed, samples=300)[0], "pc")
        directed = [(a, b) for a, b in graph.edges if not graph.has_edge(b, a)]

        assert nx.is_directed_acyclic_graph(nx.DiGraph(directed)), seed
        assert directed == [edge for edge in graph.edges if graph.edges[edge]["directed"]]


def test_only_a_cycles_own_edges_become_undecided():
    graph = nx.to_numpy_array(nx.DiGraph([(0, 1), (1, 2), (2, 0), (2, 3)]), range(4), dtype=bool)

    undecided = with_cycles_undecided(graph)

    assert undecided[:3, :3].sum() == 6
    assert (undecided[2, 3], undecided[3, 2]) == (True, False)


def drifting(memory, rows):
    noise = np.random.default_rng(206).normal(size=(rows, 6))
    return pd.DataFrame(lfilter([1], [1, -memory], noise, axis=0), columns=[*"abcdef"])


def test_unrelated_drifting_sensors_are_refused_and_thinned_they_show_no_edge(wscrl, tmp_path):
    drifting(0.95, 20_000).to_csv(path := tmp_path / "data.csv", index=False)

    error = wscrl("discover", path, "--bootstrap", 5)[0]

    assert "each row resembles those before it" in error
    assert wscrl("discover", path, *shlex.split(error.split("`")[1]))[1] == "0 edges\n"


@pytest.mark.parametrize("size", [0.3, 0.6])
def test_a_slow_drift_is_refused_though_noise_hides_it_from_one_row_to_the_next(size):
    drift = drifting(0.999, 3000)
    data = size * drift / drift.std() + np.random.default_rng(208).normal(size=drift.shape)

    with pytest.raises(InputError, match="each row resembles"):
        discover(data)


def test_python_and_the_bootstrap_refuse_rows_that_are_not_independent():
    data, graph = simulate("chain", 3, seed=207, samples=200)

    with pytest.raises(InputError, match="each row resembles"):
        discover(drifting(0.9, 500), "r2-sortnregress")
    with pytest.raises(InputError, match="75% of the rows repeat"):
        sortability_interval(pd.concat([data] * 4).sample(frac=1, random_state=0), graph)


@given(st.integers(0, 1000), st.integers(10, 500), st.sampled_from([0, 1, 9]))
def test_independent_rows_pass_however_few_or_coarse(seed, rows, decimals):
    data = simulate("erdos-renyi", 5, seed=seed, in_degree=1, samples=rows)[0].round(decimals)

    assert dependence_of_rows(data.to_numpy(), [*data]) is None
