"""Running jobs in the test's own process."""

import importlib
import json

import yaml

from wscrl.io.store.records import sealed
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.workspace import Workspace

RUN = ("toy", "ilcm", 0)


def run(job, root):
    importlib.import_module(job.module).run(job, Workspace(root, job))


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
