"""A kind of job is declared once, and its planning is no part of any result."""

import ast
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import pytest

from wscrl.checkout import PRESETS, SOURCE_ROOT
from wscrl.pipeline.code_hash import code_digest
from wscrl.pipeline.jobs import KINDS, parse_job, record_globs
from wscrl.pipeline.jobs.lazy import LazyModule
from wscrl.pipeline.plan import Plan


def test_every_kind_is_planned_parsed_runnable_and_seen_by_verify():
    settings = {
        "preset": "laptop",
        "causal3dident": {"objects": "download"},
        "real": {"tasks": ["sachs", "images"]},
    }
    plan = Plan(PRESETS, settings, lambda: ["all", "trust", "real", "snapshot"])

    jobs = {job.module: job for job in plan.all_jobs()}.values()

    assert {job.stage for job in jobs} == KINDS.keys()
    for job in jobs:
        assert parse_job(job.model_dump_json()) == job
        assert find_spec(job.module)
        assert any(map(PurePosixPath(job.record).match, record_globs()))
        assert job.likely_seconds(plan) >= 0


def test_only_planning_reaches_the_modules_that_no_hash_covers():
    def names_outside_planning(node):
        if isinstance(node, ast.FunctionDef) and "plan" in [each.arg for each in node.args.args]:
            return set()
        is_read = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        own = {node.id} if is_read else set()
        return own.union(*map(names_outside_planning, ast.iter_child_nodes(node)))

    for name in {"wscrl.pipeline.jobs.base", *(kind.__module__ for kind in KINDS.values())}:
        module = sys.modules[name]
        lazy = {key for key, value in vars(module).items() if isinstance(value, LazyModule)}
        used = names_outside_planning(ast.parse(Path(module.__file__).read_bytes()))

        assert "costs" in lazy
        assert not used & lazy, name


@pytest.mark.parametrize(
    ("file", "old", "new", "retrains"),
    [
        ("pipeline/costs.py", "MARGIN = 4", "MARGIN = 5", False),
        ("pipeline/jobs/runs.py", "5e-5 *", "6e-5 *", False),
        ("pipeline/jobs/runs.py", "**run,", "**run | {},", False),
        ("pipeline/jobs/planner.py", "GRAPHS_PER_JOB = 50", "GRAPHS_PER_JOB = 60", False),
        ("config/tasks.py", '"Sachs"', '"Proteins"', False),
        ("estimator/fitting.py", "\ndef fit(", "\nEDITED = 1\ndef fit(", False),
        ("pipeline/jobs/datasets.py", "ClassVar[int] = 0", "ClassVar[int] = 1", True),
    ],
)
def test_a_change_to_a_cost_or_to_the_planner_retrains_nothing(file, old, new, retrains, tmp_path):
    path = shutil.copytree(SOURCE_ROOT / "wscrl", tmp_path / "wscrl") / file
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    stages = ("wscrl.pipeline.stages.generate", "wscrl.pipeline.stages.fit")

    assert (code_digest(stages, tmp_path) != code_digest(stages)) == retrains
