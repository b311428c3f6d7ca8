"""Rendered shards, from the job that writes them to the batches that a model reads."""

import importlib

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import wscrl
from wscrl.config.methods import DEPARTURE_ABLATIONS
from wscrl.config.scenes import CircuitSpec
from wscrl.data.kinds import Pairs, map_rows
from wscrl.data.scenes.base import open_scene
from wscrl.errors import InputError
from wscrl.io.store.records import read_record
from wscrl.io.store.shards import pack, read_observations, unpack
from wscrl.pipeline.jobs.planner import shards
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.stages.models import load_images, load_splits
from wscrl.pipeline.stages.reduce import load_reducer
from wscrl.pipeline.workspace import Workspace
from wscrl.training.trainer import cosine_cycle

pytestmark = [pytest.mark.slow, pytest.mark.render]

CIRCUIT, IDENT = "causalcircuit", "causal3dident-chain"


def make_plan(repository, reduce=None, **render):
    experiment = {
        "methods": ["ilcm"],
        "reduce": reduce,
        "training": {"steps": 20},
        "pairs": dict.fromkeys(("train", "validation", "test"), 100),
        "render": {"resolution": 16, "positions": 5} | render,
    }
    ident = experiment | {"render": experiment["render"] | {"samples": 2}}
    return Plan(repository / "config/presets", {CIRCUIT: experiment, "causal3dident": ident})


def run(job, root):
    importlib.import_module(f"wscrl.pipeline.stages.{job.stage}").run(job, Workspace(root, job))


def render_all(plan, dataset, root):
    renders = [plan.render(dataset, s.part, s.start) for s in shards(plan.datasets[dataset][1])]
    for job in (plan.generate(dataset), *renders, plan.assemble(dataset)):
        run(job, root)


def pixels(plan, dataset, root, threads=1):
    workspace = Workspace(root, plan.reduce(dataset), threads)
    images = load_images(workspace, dataset, torch.device("cpu"))
    return {split: [map_rows(torch.clone, x) for x in pair] for split, pair in images.items()}


@pytest.fixture(scope="module")
def frames(repository, tmp_path_factory):
    plan = make_plan(repository, renderer="frames", shard_pairs=64)
    root = tmp_path_factory.mktemp("frames")
    render_all(plan, CIRCUIT, root)
    return plan, root


@pytest.mark.parametrize(
    ("dataset", "renderer"), [(CIRCUIT, "composed"), (IDENT, "composed"), (IDENT, "frames")]
)
def test_the_shard_size_does_not_change_the_data(dataset, renderer, repository, tmp_path):
    results = []
    for size in (2, 5) if renderer == "composed" else (70, 100):
        plan = make_plan(repository, renderer=renderer, shard_positions=size, shard_pairs=size)
        render_all(plan, dataset, tmp_path / str(size))
        results.append(pixels(plan, dataset, tmp_path / str(size)))

    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_stored_frames_are_the_scenes_own_in_the_pairs_order(frames):
    plan, root = frames
    (manifest,) = Workspace(root, plan.reduce(CIRCUIT)).inputs_from("generate")
    controls, scene = read_observations(manifest, "test"), open_scene(CircuitSpec(resolution=16))

    stored = pixels(plan, CIRCUIT, root)["test"]

    for half, key in zip(stored, ("x", "x_after"), strict=True):
        for row in (0, 63, 64, 99):
            assert np.array_equal(
                (255 * half[row]).round(), scene.frame(controls[key][row]).ravel()
            )


def test_several_threads_decode_the_same_pixels(frames):
    one, four = (pixels(frames[0], CIRCUIT, frames[1], threads) for threads in (1, 4))

    torch.testing.assert_close(one, four, rtol=0, atol=0)


def test_a_batch_of_frames_is_decoded_ahead_and_is_the_same_after_a_resume(frames):
    plan, root = frames

    def opened():
        workspace = Workspace(root, plan.reduce(CIRCUIT))
        return Pairs(*load_images(workspace, CIRCUIT, torch.device("cpu"))["train"])

    pairs, generator = opened(), torch.Generator().manual_seed(0)
    store = pairs.x.load.__self__
    first = pairs.batch(4, generator, step=0)
    ahead = [*store.prefetched.values()]
    second = pairs.batch(4, generator, step=1)

    assert len(ahead) == len(store.prefetched) == 2
    torch.testing.assert_close([each.result().flatten(1) / 255 for each in ahead], [*second])
    torch.testing.assert_close(opened().batch(4, generator, step=1), second, rtol=0, atol=0)
    assert not torch.equal(first[0], second[0])


def test_an_scm_reads_images_of_any_number_type_alike(frames, repository):
    reduce, root = {"method": "pca", "components": 5}, frames[1]
    plan = make_plan(repository, reduce, renderer="frames", shard_pairs=64)
    for job in (plan.reduce(CIRCUIT), plan.fit(CIRCUIT, "ilcm", 0)):
        run(job, root)
    scm = wscrl.load_scm(root / "runs" / CIRCUIT / "ilcm/seed-0")
    floats = pixels(plan, CIRCUIT, root)["test"][0][:3].view(3, 16, 16, 3)
    whole = (255 * floats).round()

    for x in (whole.byte(), whole.byte().numpy(), whole.long().tolist()):
        np.testing.assert_allclose(scm.encode(x), scm.encode(floats), atol=1e-4)
    assert scm.decode(scm.sample(2)).shape == (2, 16, 16, 3)
    with pytest.raises(ValueError, match="floats up to 1"):
        scm.encode(whole)


def test_the_noisy_split_is_the_test_split_with_independent_noise(frames):
    splits = pixels(frames[0], CIRCUIT, frames[1])

    noise = torch.stack(splits["noisy"]).flatten(1) - torch.stack(splits["test"]).flatten(1)

    torch.testing.assert_close((255 * noise).cov(), 4 * torch.eye(2), atol=0.1, rtol=0)


def test_a_model_gets_pixels_and_never_the_scenes_controls(frames):
    plan, root = frames
    job = plan.reduce(CIRCUIT)
    manifest_only = job.model_copy(update={"needs": dict(list(job.needs.items())[:1])})

    splits = load_splits(Workspace(root, job), CIRCUIT, torch.device("cpu"))

    assert {half.shape for pair in splits.values() for half in pair} == {(100, 3 * 16**2)}
    with pytest.raises(RuntimeError, match="true factors"):
        load_splits(Workspace(root, manifest_only), CIRCUIT, torch.device("cpu"))


@pytest.mark.parametrize(
    ("reduce", "features"),
    [
        ({"method": "pca", "components": 5}, 5),
        ({"components": 0, "latents": 6, "vae": {"steps": 20, "channels": [4] * 4}}, 6),
    ],
    ids=["principal components", "convolutional VAE"],
)
def test_a_saved_reducer_gives_the_stored_codes(reduce, features, frames, repository):
    plan = make_plan(repository, reduce, renderer="frames", shard_pairs=64)
    job, root = plan.reduce(CIRCUIT), frames[1]

    run(job, root)

    record, x = read_record(root / job.record), pixels(plan, CIRCUIT, root)["test"][0]
    reducer = load_reducer(record).requires_grad_(False)
    codes = torch.from_numpy(read_observations(record, "test")["x"])
    assert codes.shape == (100, features)
    torch.testing.assert_close(reducer.encode(x), codes)
    assert reducer.decode(codes).shape == x.shape
    assert not reducer.vae or cosine_cycle(reducer.vae.phases[0], reducer.vae.phases) == range(20)


def test_a_damaged_shard_of_frames_is_named(frames):
    plan, root = frames
    shard = root / "rendered/causalcircuit/train-64.safetensors"
    content = shard.read_bytes()
    shard.write_bytes(content[:-1])

    with pytest.raises(InputError, match=f"{shard.name} is damaged"):
        pixels(plan, CIRCUIT, root)
    shard.write_bytes(content)


def test_large_frames_are_stored_in_a_tenth_of_their_size_with_little_loss():
    frame = open_scene(CircuitSpec(resolution=512)).frame(np.full(4, 0.5))

    file = pack([frame])["bytes"]

    assert file.size < frame.size / 10
    assert np.sqrt(np.mean((unpack(file) - frame.astype(float)) ** 2)) < 2


@pytest.mark.parametrize(("reads", "features"), [("codes", 4), ("components", 6)])
def test_a_model_reads_the_stage_of_the_reduction_that_it_asks_for(
    reads, features, frames, repository
):
    reduce = {"components": 6, "latents": 4, "vae": {"steps": 20, "isomap_start": False}}
    plan, root = make_plan(repository, reduce, renderer="frames", shard_pairs=64), frames[1]
    run(job := plan.reduce(CIRCUIT), root)

    workspace = Workspace(root, plan.fit(CIRCUIT, "ilcm", 0))
    x = load_splits(workspace, CIRCUIT, torch.device("cpu"), reads)["test"][0]

    reducer = load_reducer(read_record(root / job.record), reads).requires_grad_(False)
    assert x.shape == (100, features)
    torch.testing.assert_close(reducer.encode(pixels(plan, CIRCUIT, root)["test"][0]), x)


def test_departures_alone_gives_its_table_and_a_scorecard(repository, tmp_path):
    tiny = yaml.safe_load((repository / "tests/tiny.yaml").read_text())
    few = {"ilcm-longer": {"steps": 20}}
    few["ilcm-pixels"] = {"steps": 20, "batch_size": 2, "stem_stride": 1, "channels": [2] * 4}
    images = tiny["causal3dident"] | {"reduce": {"vae": {"steps": 20}}, "per_method": few}
    toy = tiny["toy"] | {"per_method": {"ilcm-longer": {"steps": 20}}}
    settings = tiny | {"seeds": [0], "toy": toy, "causal3dident": images}

    for job in Plan(repository / "config/presets", settings, lambda: ["departures"]).all_jobs():
        run(job, tmp_path)

    table = pd.read_csv(tmp_path / "tables/table_departures.csv").set_index(["dataset", "method"])
    assert {*table.loc[IDENT].index} == {"ilcm-e", "raw", *DEPARTURE_ABLATIONS}
    assert table.loc[(IDENT, "ilcm-no-reducer"), "changes"] == "reads=components"
    assert table.loc[("toy", "raw"), "shd"] == 1
    assert set(pd.read_csv(tmp_path / "scorecard.csv")["verdict"]) == {"not run"}
