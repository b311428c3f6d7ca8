"""Running jobs in the test's own process."""

import importlib
import json

import yaml

from wscrl.checkout import CHECKOUT, PRESETS
from wscrl.config.base import merge
from wscrl.io.store.records import sealed
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.workspace import Workspace

RUN = ("toy", "ilcm", 0)


def run(job, root):
    importlib.import_module(job.module).run(job, Workspace(root, job))


def run_with_needs(plan, job, root):
    for need in plan.needs_of(job):
        if not (root / need.record).exists():
            run_with_needs(plan, need, root)
    run(job, root)


def task_plan(**changes):
    """Tiny, with one task of each kind."""
    settings = yaml.safe_load((CHECKOUT / "tests/tiny.yaml").read_text())
    tasks = {
        "trust": {"families": ["discrete"], "systems": 1},
        "environments": {"unpaired": ["toy"]},
        "discovery": {"dcdi": {"rounds": 1}},
    }
    return Plan(PRESETS, merge(merge(settings, tasks), changes))


def tiny_plan(repository, seeds=(0,), **toy):
    overrides = yaml.safe_load((repository / "tests" / "tiny.yaml").read_text())
    overrides |= {
        "seeds": seeds,
        "toy": overrides["toy"] | {"methods": ["ilcm"], "control": False} | toy,
    }
    return Plan(repository / "config" / "presets", overrides, targets=lambda: ["toy"])


def edit_record(path, change):
    """As if its job had written it so."""
    fields = json.loads(path.read_text())
    change(fields)
    path.write_bytes(sealed(fields))
