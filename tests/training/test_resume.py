"""Training that is stopped anywhere goes on to the same bytes, and only from its own state."""

import os
import signal

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from stages import RUN, run, tiny_plan

from wscrl.config.methods import ElcmSpec, IlcmSpec, PlusSpec, SlotSpec
from wscrl.data.kinds import Images, Pairs
from wscrl.errors import InputError, Stopped
from wscrl.methods.base import Sizes, build_method, weights_of
from wscrl.pipeline.stages.models import checkpoints_of
from wscrl.pipeline.workspace import Workspace
from wscrl.training.checkpoints import STOP_SIGNALS, Checkpoints
from wscrl.training.steps import Stepper
from wscrl.training.trainer import train

SMALL = {"steps": 27, "batch_size": 4, "hidden": (4,), "solution_hidden": (4,)}
CASES = {
    "vectors": ("ilcm", IlcmSpec(**SMALL, whiten=True, isomap_start=True, accumulate=2)),
    "pixels": ("ilcm", IlcmSpec(**SMALL, channels=(2, 2, 2, 2), learn_decoder_std=False)),
    "slots": ("slot-attention", SlotSpec(steps=27, batch_size=2, resolution=16, width=2)),
    "explicit": ("elcm", ElcmSpec(steps=27, batch_size=4, hidden=(4,), mechanism_hidden=(4,))),
    "plus": ("ilcm-plus", PlusSpec(steps=27, batch_size=16, width=4, blocks=1, without=["lines"])),
}


@pytest.fixture(autouse=True)
def _handlers_restored():
    """A stopped job keeps its handlers, since it is about to exit. This process is not."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def fit(case, checkpoints=None, after_step=lambda done: None):
    """The weights, the outcome and the steps that were taken."""
    name, spec = CASES[case]
    side = 16 if case in ("pixels", "slots") else None
    features = 3 * (side or 1) ** 2
    pairs = tuple(torch.rand(2, 30, features, generator=torch.Generator().manual_seed(0)))
    if side:
        pairs = tuple(Images(half.__getitem__, torch.arange(4), 16) for half in pairs)
    method = build_method(name, spec, Sizes(features, 3, side), 0)
    method.prepare(pairs[0])
    method.begin(pairs, torch.Generator().manual_seed(0))
    taken, take = [], Stepper.take

    def spy(self, step, learning_rate):
        terms = take(self, step, learning_rate)
        taken.append(step)
        after_step(step + 1)
        return terms

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stepper, "take", spy)
        outcome = train(method, spec, Pairs(*pairs), Pairs(*pairs), 0, checkpoints)
    return weights_of(method), outcome, taken


def stop_at(step, case, folder, key="key"):
    def terminate(done):
        if done == step:
            os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(Stopped, match="SIGTERM"):
        fit(case, Checkpoints(folder, key, seconds=1e9), terminate)


@pytest.fixture(scope="module")
def uninterrupted():
    return {case: fit(case)[:2] for case in CASES}


# The phases end after steps 3, 9, 18 and 27.
@example("vectors", {3, 9, 18, 27})
@example("pixels", {10, 19})
@example("slots", {1})
@example("explicit", {10, 18, 20})
@example("plus", {7, 8, 15})
@given(st.just("vectors"), st.sets(st.integers(1, 27), min_size=1, max_size=3))
def test_stopping_anywhere_repeats_no_step_and_changes_no_byte(
    uninterrupted, tmp_path_factory, case, stops
):
    folder = tmp_path_factory.mktemp("run")
    for step in sorted(stops):
        stop_at(step, case, folder)

    *result, taken = fit(case, Checkpoints(folder, "key", seconds=1e9))

    assert taken == list(range(max(stops), 27))
    assert tuple(result) == uninterrupted[case]


def test_the_timer_saves_a_run_that_gets_no_signal(uninterrupted, tmp_path):
    def crash(done):
        if done == 21:
            raise MemoryError

    with pytest.raises(MemoryError):
        fit("vectors", Checkpoints(tmp_path, "key", seconds=0), crash)
    *result, taken = fit("vectors", Checkpoints(tmp_path, "key", seconds=0))

    assert taken[0] == 20
    assert tuple(result) == uninterrupted["vectors"]


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_checkpoint_is_never_loaded(tmp_path_factory, place, truncate):
    checkpoints = Checkpoints(tmp_path_factory.mktemp("run"), "key", seconds=0)
    stop_at(2, "vectors", checkpoints.path.parent)
    assert checkpoints.load().step == 2
    content = bytearray(checkpoints.path.read_bytes())
    index = int(place * len(content))
    content[index] ^= 1
    checkpoints.path.write_bytes(content[:index] if truncate else content)

    assert checkpoints.load() is None


def test_another_jobs_checkpoint_is_not_used_even_under_this_jobs_name(tmp_path, caplog):
    stop_at(5, "vectors", tmp_path, key="other")
    ours = Checkpoints(tmp_path, "ours", seconds=1e9)
    (tmp_path / "resume-other.safetensors").rename(ours.path)

    assert fit("vectors", ours)[2][0] == 0
    assert str(ours.path) in caplog.text


def test_the_key_follows_settings_data_code_and_device(repository, tmp_path):
    def key(device="cpu", code=None, **toy):
        plan = tiny_plan(repository, **toy)
        run(plan.generate("toy"), tmp_path)
        job = plan.fit(*RUN).model_copy(update={"code": code} if code else {})
        return checkpoints_of(Workspace(tmp_path, job), torch.device(device)).key

    others = [key(training={"steps": 41}), key(data_seed=1), key(code="new"), key("cuda")]

    assert key() == key(dci={"fit_samples": 60})
    assert len({key(), *others}) == 5


def test_a_finished_job_leaves_no_checkpoint(repository, tmp_path):
    plan = tiny_plan(repository)
    folder = (tmp_path / plan.fit(*RUN).record).parent
    stop_at(5, "vectors", folder, key="other")

    for job in (plan.generate("toy"), plan.fit(*RUN)):
        run(job, tmp_path)

    assert not list(folder.glob("*resume*"))


def test_a_mistyped_interval_is_named(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("WSCRL_CHECKPOINT_SECONDS", "5min")
    plan = tiny_plan(repository)
    run(plan.generate("toy"), tmp_path)

    with pytest.raises(InputError, match="WSCRL_CHECKPOINT_SECONDS must be a number, not '5min'"):
        run(plan.fit(*RUN), tmp_path)
