"""Configuration, and which jobs a change reaches."""

import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import create_model

from wscrl.checkout import SOURCE_ROOT
from wscrl.config.datasets import FAMILIES
from wscrl.config.evaluation import DciSpec, EncoSpec, HeuristicSpec
from wscrl.config.loading import ignored_settings, load_config
from wscrl.config.methods import DEPARTURE_ABLATIONS, METHODS, IlcmSpec, VaeSpec
from wscrl.config.root import Config
from wscrl.errors import InputError
from wscrl.evaluation.median import median_seed, rank
from wscrl.pipeline.code_hash import code_digest, file_digest
from wscrl.pipeline.plan import Plan


@pytest.fixture(scope="module")
def presets(repository):
    return repository / "config" / "presets"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"preset": "quik"}, "'quik'; valid presets: quick, laptop, paper"),
        (
            {"seed": 1},
            r"'seed' \(did you mean 'seeds'\?\); valid keys: preset, seeds, plugins, toy",
        ),
        ({"toy": {"training": {"step": 5}}}, r"toy.training: unknown key 'step'.*batch_size"),
        ({"toy": {"methods": ["ilcm-e"]}}, "'ilcm-e'; valid methods: ilcm, dvae, beta-vae, slot"),
        ({"toy": {"training": {"activation": "gelu"}}}, "activation: .*'relu' or 'silu'.*'gelu'"),
        ({"toy": {"training": {"steps": "many"}}}, "toy.training.steps: .*integer.*'many'"),
        ({"toy": {"training": {"beta": float("nan")}}}, "toy.training.beta: .*nan"),
        ({"toy": {"training": {"likeliest_targets": 1}}}, "likeliest_targets.*'all'"),
        ({"toy": {"per_method": {"dave": {}}}}, "'dave'; valid methods"),
        ({"toy": {"per_method": {"dvae": {"steps": -1}}}}, "per_method.dvae.steps: .*20, not -1"),
        ({"toy": {"per_method": {"beta-vae": {"gamma": 1}}}}, "beta-vae: unknown key 'gamma'"),
        ({"scaling": {"sizes": [2, 1]}}, "scaling.sizes.1: .*2, not 1"),
        ({"toy": {"methods": ["slot-attention"]}}, "slot-attention needs images"),
        ({"toy": {"training": {"accumulate": 7}}}, "192 is no multiple of accumulate 7"),
        ({"causal3dident": {"graphs": ["ring"]}}, "graphs.0: .*'collider' or 'full', not 'ring'"),
        ({"causal3dident": {"objects": "nowhere"}}, "nowhere/hare.obj is missing; give shapes"),
        ({"causal3dident": {"reduce": {"method": "none"}}}, "raw needs reduce.method pca or vae"),
        ({"causalcircuit": {"render": {"resolution": 48}}}, "32 must divide render.resolution 48"),
        ({"causalcircuit": {"reduce": {"components": 2}}}, "components must be at least 4"),
        ({"scaling": 3}, "scaling: Input should be a section"),
        ({"seeds": 3}, "seeds: Input should be a list"),
        ({"seeds": []}, "seeds: list at least one"),
        ({"seeds": [1, "1"]}, "seeds: 1 is listed twice"),
    ],
)
def test_a_mistake_is_named_with_the_valid_choices(overrides, message, presets):
    with pytest.raises(InputError, match=message):
        load_config(presets, overrides)


def test_strings_from_the_command_line_and_blank_sections_change_nothing(presets):
    typed = {"toy": {"training": {"learning_rate": 1e-4, "whiten": False, "hidden": [8]}}}
    strings = {"toy": {"training": {"learning_rate": "1e-4", "whiten": "false", "hidden": ["8"]}}}
    blank = {"heuristic": None, "per_method": {"dvae": None}, "pairs": {"train": "1e5"}}

    assert load_config(presets, strings | {"scaling": blank}) == load_config(presets, typed)


def test_the_paper_preset_has_the_supplements_settings(presets):
    config = load_config(presets, {"preset": "paper"})
    keys = ("steps", "batch_size", "learning_rate", "beta", "alpha", "gamma", "hidden", "fix_order")

    def settings(experiment):
        return [getattr(experiment.training, key) for key in keys]

    assert settings(config.toy) == [9e4, 100, 1e-3, 1, 1e-2, 0, (100, 100), True]
    assert settings(config.scaling) == [1.4e5, 64, 3e-4, 1, 1e-2, 1, (64, 64), False]
    assert settings(config.causal3dident) == [2.5e5, 64, 8e-5, 0.05, 1e-2, 5, (64, 64), True]
    assert settings(config.causalcircuit) == [9.4e4, 64, 3e-4, 3e-4, 1e-2, 10, (64,) * 5, True]
    circuit, vae = config.causalcircuit, config.causalcircuit.reduce.vae
    assert (circuit.render.resolution, circuit.reduce.latents, circuit.reduce.components) == (
        512,
        16,
        0,
    )
    assert (vae.steps, 2 * vae.batch_size, vae.learning_rate) == (8.5e4, 128, 3e-4)
    assert (config.causal3dident.reduce.method, config.causal3dident.objects) == (
        "none",
        "download",
    )
    assert len(config.scaling.datasets()) == 8 * 3
    for experiment in (config.toy, config.causal3dident, config.causalcircuit, config.scaling):
        training = experiment.training
        assert (training.activation, training.likeliest_targets) == ("relu", "all")
        assert (training.whiten, training.linear_skip) == (False, False)
        assert (training.isomap_start, training.solution_features) == (False, 0)


@pytest.mark.parametrize("preset", ["quick", "laptop", "paper"])
def test_every_preset_has_full_data_and_gives_baselines_the_same_settings(preset, presets):
    for name, experiment in load_config(presets, {"preset": preset}).experiments().items():
        full = list(dict(experiment.pairs).values()) == [100_000, 10_000, 10_000]
        assert full or (name, preset) == ("limits", "quick") or name == "frontier"
        ilcm = dict(experiment.method_spec("ilcm"))
        assert dict(experiment.method_spec("dvae")) == ilcm
        vae = experiment.method_spec("beta-vae")
        if "beta-vae" in experiment.per_method:  # It was tuned on its own.
            assert vae.steps * vae.batch_size >= ilcm["steps"] * ilcm["batch_size"]
            assert experiment.source("beta-vae") == "components"
        else:
            assert dict(vae).items() <= ilcm.items()


@pytest.mark.parametrize("preset", ["quick", "laptop", "paper"])
def test_every_preset_keeps_the_papers_order_of_events(preset, presets):
    config = load_config(presets, {"preset": preset})

    for experiment in (config.toy, config.causal3dident, config.causalcircuit, config.scaling):
        *earlier, last = experiment.training.phase_lengths
        assert sum(earlier) >= 1.5 * last
        assert experiment.training.learn_intervention_encoder
        assert experiment.data_seed < 100  # Those from 100 up are for tuning.


def test_a_variant_that_undoes_a_departure_has_the_papers_values(presets):
    laptop, paper = (load_config(presets, {"preset": name}) for name in ("laptop", "paper"))
    checked = 0

    for name in ("toy", "causal3dident"):
        ours, published = getattr(laptop, name), getattr(paper, name).training
        for method in DEPARTURE_ABLATIONS.keys() - {"ilcm-longer", "ilcm-pixels", "ilcm-frozen"}:
            for key in ours.per_method.get(method, {}).keys() - {"reads"}:
                assert getattr(ours.method_spec(method), key) == getattr(published, key), key
                checked += 1
    assert checked > 20


def test_core_is_the_toy_and_ilcm_on_four_scaling_datasets_and_no_part_of_all(presets):
    def fits(target, preset):
        jobs = Plan(presets, {"preset": preset}, lambda: [target]).all_jobs()
        return {(j.dataset, j.method, j.seed) for j in jobs if j.stage == "fit"}

    trained = {("toy", method) for method in ("ilcm", "dvae", "beta-vae")}
    trained |= {(f"scaling-n{n}-d0", "ilcm") for n in (4, 10, 15, 20)}
    floors = {(dataset, "raw", 0) for dataset, _ in trained}

    assert fits("core", "paper") == {(*run, seed) for run in trained for seed in range(3)} | floors
    assert {method for _, method, _ in fits("departures", "laptop")} == {
        "ilcm",
        "raw",
        *DEPARTURE_ABLATIONS,
    }
    assert not {method for _, method, _ in fits("all", "laptop")} & DEPARTURE_ABLATIONS.keys()
    assert "none to undo" in Plan(presets, {"preset": "paper"}).obstacle("departures")


def test_departures_tell_the_papers_settings_from_its_codes_and_from_ours(presets):
    images = Plan(presets, {"preset": "laptop"}).collect("causal3dident")
    departures, unstated = images.departures["ilcm"], images.unstated["ilcm"]

    for text in ("(paper: 250000)", "=he (authors' code: torch)", "graphs=20 (our choice: 40)"):
        assert text in departures
    assert "reads=components (paper: pixels)" in images.departures["beta-vae"]
    assert "heuristic.min_paternity=0.05 (our choice)" in unstated
    assert "learning_rate=8e-05" not in unstated


def test_the_committed_schema_is_current(repository):
    committed = json.loads((repository / "config" / "schema.json").read_text())

    assert committed == Config.model_json_schema(), "run `make schema`"


EVERY_JOB = {"ilcm", "dvae", "beta-vae", "figure11", "figure_toy"}
TOY_METHODS = ("ilcm", "dvae", "beta-vae", "raw")


def toy_jobs(presets, overrides):
    plan = Plan(presets, overrides)
    jobs = {(stage, m): getattr(plan, stage)("toy", m, 0) for stage, m in both(*TOY_METHODS)}
    return jobs | {"data": plan.generate("toy"), "scaling": plan.collect("scaling")}


def both(*methods):
    return {(stage, method) for stage in ("fit", "score") for method in methods}


@pytest.mark.parametrize(
    ("toy", "changed"),
    [
        ({"per_method": {"dvae": {"learning_rate": 0.5}}}, both("dvae")),
        ({"training": {"gamma": 3}}, both("ilcm", "dvae")),
        ({"training": {"steps": 50}}, both("ilcm", "dvae", "beta-vae")),
        ({"heuristic": {"min_paternity": 0.5}}, {("score", "ilcm")}),
        ({"enco": {"graphs": 7}}, {("score", "ilcm"), ("score", "dvae")}),
        ({"methods": ["ilcm"]}, set()),
        ({"data_seed": 1}, {"data", *both(*TOY_METHODS)}),
    ],
)
def test_a_setting_reaches_only_the_jobs_that_depend_on_it(toy, changed, presets):
    before, after = toy_jobs(presets, {}), toy_jobs(presets, {"toy": toy})

    assert {key for key in before if before[key] != after[key]} == changed


@pytest.mark.parametrize(
    ("change", "changed"),
    [
        ({"data_seed": 1}, {"reduce", "ilcm", "slot-attention"}),
        ({"reduce": {"vae": {"steps": 50}}}, {"reduce", "ilcm"}),
        ({"per_method": {"slot-attention": {"width": 8}}}, {"slot-attention"}),
        ({"render": {"samples": 7}}, {"basis", "reduce", "ilcm", "slot-attention"}),
    ],
)
def test_an_image_setting_reaches_only_the_jobs_that_depend_on_it(change, changed, presets):
    def jobs(overrides):
        plan, dataset = Plan(presets, {"causal3dident": overrides}), "causal3dident-chain"
        fits = {method: plan.fit(dataset, method, 0) for method in ("ilcm", "slot-attention")}
        return fits | {"basis": plan.render(dataset, "basis", 0), "reduce": plan.reduce(dataset)}

    before, after = jobs({}), jobs(change)

    assert {key for key in before if before[key] != after[key]} == changed


def test_a_users_mesh_is_found_in_any_letter_case_and_rendered_again_if_edited(presets, tmp_path):
    def render(content):
        (tmp_path / "Hare.OBJ").write_text(content)
        file_digest.cache_clear()
        plan = Plan(presets, {"causal3dident": {"objects": str(tmp_path)}})
        return plan.render("causal3dident-chain", "basis", 0)

    assert render("v 0 0 0").mesh == str(tmp_path / "Hare.OBJ")
    assert render("v 0 0 0").digest() != render("v 1 0 0").digest()


def test_the_snapshot_counts_its_jobs_and_is_no_part_of_all(presets):
    def stages(target):
        plan = Plan(presets, {"preset": "laptop"}, lambda: [target])
        return {job.stage for job in plan.all_jobs()}

    assert {"fit", "draw", "snapshot"} <= stages("snapshot")
    assert "snapshot" not in stages("all")


@pytest.mark.parametrize(
    ("change", "changed"),
    [({"decoder_nonlinearity": 0.1}, {"strong-n20"}), ({"title": "Other"}, set())],
)
def test_a_familys_numbers_reach_only_its_own_jobs(change, changed, presets, monkeypatch):
    def fits():
        plan, cases = Plan(presets, {"preset": "laptop"}), ("strong-n20", "mild-n50")
        return {case: plan.fit(f"frontier-{case}-d0", "pair-lines", 0) for case in cases}

    before = fits()
    monkeypatch.setitem(FAMILIES, "strong", replace(FAMILIES["strong"], **change))

    assert {case for case, job in fits().items() if job != before[case]} == changed


def test_outputs_say_when_their_preset_was_modified_and_how(presets):
    plan = Plan(presets, {"preset": "paper", "toy": {"per_method": {"dvae": {"steps": 9000}}}})
    toy = plan.collect("toy")

    assert (toy.label, plan.collect("scaling").label) == ("paper (modified)", "paper")
    assert (toy.departures["ilcm"], toy.departures["dvae"]) == ("none", "steps=9000 (paper: 90000)")
    assert toy.budgets["dvae"] == "9,000 steps of 100 pairs (10.0% of the paper's samples)"


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("nn/solution.py", "MIN_SCALE = 0.2", "MIN_SCALE = 0.3", {"ilcm", "dvae"}),
        ("nn/solution.py", "MIN_SCALE = 0.2", "# Why.\nMIN_SCALE  =  0.2", set()),
        ("nn/solution.py", '"""The solution', '"""Our solution', set()),
        ("methods/base.py", "needs targets, and", "wants targets, but", set()),
        ("io/store/records.py", "is missing.", "is gone.", set()),
        ("errors.py", "Rerun your", "Run again your", set()),
        ("training/trainer.py", "resuming after", "going on after", set()),
        ("config/methods.py", "    fix_order:", "    new: int = 3\n    fix_order:", set()),
        (
            "config/methods.py",
            "class SlotSpec",
            "class New(MethodSpec):\n    a: int = 1\nclass SlotSpec",
            set(),
        ),
        ("training/steps.py", 'The "total" of', "The total of", set()),
        ("config/methods.py", '"Pair lines"', '"Lines"', set()),
        ("config/methods.py", "= (-3, 15, 15)", "= (-4, 15, 15)", EVERY_JOB),
        ("config/datasets.py", "return int(self.degree)", "return 2", EVERY_JOB),
        ("methods/__init__.py", '"""\n', '"""\nimport os\n', {"ilcm", "dvae", "beta-vae"}),
        ("methods/dvae.py", "zero_()", "fill_(0)", {"dvae"}),
        ("training/steps.py", "= 10.0", "= 5.0", {"ilcm", "dvae", "beta-vae"}),
        ("report/scaling.py", "capsize=2", "capsize=3", {"figure11"}),
    ],
)
def test_an_edit_reaches_only_the_jobs_that_run_it(file, old, new, changed, tmp_path):
    modules = {
        name: ("wscrl.pipeline.stages.fit", METHODS[name].implementation.partition(":")[0])
        for name in ("ilcm", "dvae", "beta-vae")
    }
    modules["figure11"] = ("wscrl.pipeline.stages.draw", "wscrl.report.scaling")
    modules["figure_toy"] = ("wscrl.pipeline.stages.draw", "wscrl.report.toy_figure")
    path = shutil.copytree(SOURCE_ROOT / "wscrl", tmp_path / "wscrl") / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))

    assert {n for n, m in modules.items() if code_digest(m) != code_digest(m, tmp_path)} == changed


@pytest.mark.parametrize(
    ("losses", "median"),
    [
        ({0: 3.0, 1: -1.0, 2: 2.0}, 2),
        ({0: 4.0, 1: 3.0, 2: 2.0, 3: 1.0}, 2),
        ({5: 1.0, 3: 1.0, 4: 1.0}, 4),
        ({0: None, 1: 9.0, 2: 0.0}, 1),
        ({0: None, 1: None, 2: 0.0}, 0),
    ],
)
def test_the_median_seed(losses, median):
    assert median_seed(losses) == median


@given(st.dictionaries(st.integers(0, 20), st.none() | st.floats(-5, 5), min_size=1))
def test_ranking_ignores_the_order_of_seeds_and_puts_diverged_runs_last(losses):
    ranking = rank(losses)
    diverged = [losses[seed] is None for seed in ranking]

    assert ranking == rank(dict(reversed(losses.items())))
    assert diverged == sorted(diverged)


def test_a_frontier_case_with_its_own_settings_states_its_own_budget(presets):
    budgets = Plan(presets, {"preset": "laptop"}).collect("frontier").budgets

    assert budgets["ilcm-plus"].startswith("3,000 steps")
    assert "For strong-n20: 24,000 steps" in budgets["ilcm-plus"]
    assert budgets["pair-lines"] == "no training"


def test_a_new_setting_enters_the_digest_only_when_it_leaves_its_default():
    Later = create_model("DciSpec", __base__=DciSpec, __module__=DciSpec.__module__, new=(int, 3))

    assert Later().model_dump_json() == DciSpec().model_dump_json() == '{"fit_samples":8000}'
    assert Later(new=4).model_dump() == {"fit_samples": 8000, "new": 4}


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"frontier": {"training": {"steps": 50}}}, ["ilcm-plus ignores frontier.training.steps"]),
        ({"toy": {"training": {"reads": "pixels"}}}, ["toy.training.reads is ignored"]),
        ({"scaling": {"per_method": {"beta-vae": {}}}}, ["scaling.per_method.beta-vae is ignored"]),
        ({"frontier": {"training": {"beta": 2}}}, ["frontier.training.beta is ignored"]),
        (
            {
                "causalcircuit": {
                    "training": {"steps": 50},
                    "per_method": {"beta-vae": {"steps": 60}},
                }
            },
            ["slot-attention ignores causalcircuit.training.steps"],
        ),
        ({"toy": {"training": {"steps": 50, "gamma": 2, "beta": None}}, "scaling": None}, []),
    ],
)
def test_a_setting_that_does_not_reach_a_method_gets_a_warning(overrides, expected, presets):
    warnings = [*ignored_settings(load_config(presets, overrides), overrides)]

    assert len(warnings) == len(expected)
    assert all(map(str.startswith, warnings, expected))


def test_a_method_gets_only_the_kinds_of_data_that_it_takes(presets, monkeypatch):
    monkeypatch.setitem(METHODS, "dvae", replace(METHODS["dvae"], kinds=("environments",)))

    jobs = Plan(presets, {}, lambda: ["toy"]).all_jobs()

    assert {job.method for job in jobs if job.stage == "fit"} == {"ilcm", "beta-vae", "raw"}


def test_the_default_of_a_later_setting_never_changes():
    # Stored settings and digests leave these out, so another default would change them unseen.
    kept = {
        VaeSpec: {"straighten_start": False, "alpha": 0, "beta_ramp": 0.5, "initialisation": "he"},
        IlcmSpec: {
            "coordinates": False,
            "reads": "codes",
            "straight_through": True,
            "mask": "shuffle",
        },
        EncoSpec: {"pretraining_epochs": 0, "initialisation": "torch"},
        HeuristicSpec: {"mask": "shuffle"},
    }

    for spec, defaults in kept.items():
        assert {key: getattr(spec(), key) for key in defaults} == defaults
        assert not defaults.keys() & spec().model_dump().keys()


def test_quick_trains_one_seed_outside_the_toy_unless_seeds_are_named(presets):
    def seeds(**settings):
        plan = Plan(presets, settings)
        return [plan.seeds(dataset, "ilcm") for dataset in ("toy", "causalcircuit")]

    assert seeds() == [[0, 1, 2], [0]]
    assert seeds(seeds=[4, 5]) == [[4, 5], [4, 5]]
    assert seeds(preset="laptop") == [[0, 1, 2], [0, 1, 2]]
    assert seeds(seeds=[4, 5], causalcircuit={"most_seeds": 1}) == [[4, 5], [4]]


def test_the_paper_preset_scores_with_exact_trees(presets):
    experiments = Plan(presets, {"preset": "paper"}).experiments

    assert [name for name, each in experiments.items() if each.dci.binned] == []
