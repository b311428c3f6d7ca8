"""An edit to any code that a job runs makes that job stale."""

import ast
import json
import random
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml
from workflows import TINY

from wscrl.checkout import PRESETS, SOURCE_ROOT
from wscrl.pipeline import code_hash
from wscrl.pipeline.plan import Plan
from wscrl.pipeline.staleness import is_stale

# Runs each job in a process forked before any of the package is loaded, and notes what it calls.
TRACER = """
import gc, json, os, sys
import networkx, pandas, seaborn, sklearn.ensemble, torch
gc.freeze()
for number, job in enumerate(json.load(sys.stdin)):
    if not (child := os.fork()):
        called = set()
        def note(frame, event, argument):
            if frame.f_code.co_filename.startswith(sys.argv[1]):
                code = frame.f_code
                called.add((code.co_filename, code.co_name, code.co_firstlineno))
        from pathlib import Path
        sys.settrace(note)
        from wscrl.pipeline.runner import run_stage
        run_stage(job, 1, Path("job.log"))
        sys.settrace(None)
        Path(f"{number}.json").write_text(json.dumps(sorted(called)))
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, job
"""


def tiny_jobs():
    tiny = yaml.safe_load(TINY.read_text())
    toy = tiny["toy"] | {"methods": ["ilcm", "elcm", "ilcm-plus", "true-noise"]}
    settings = tiny | {"seeds": [0], "toy": toy}
    targets = ["toy", "figure9", "figure_chains"]
    return {job.record: job for job in Plan(PRESETS, settings, lambda: targets).all_jobs()}


def edited(source, line):
    """With one more statement in the function that starts at this line, or else in the module."""
    tree = ast.parse(source)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    starting = (f for f in functions if min(n.lineno for n in [f, *f.decorator_list]) == line)
    next(starting, tree).body.append(ast.parse("EDITED = 1").body[0])
    return ast.unparse(tree)


@pytest.mark.slow
@pytest.mark.render
def test_editing_any_file_that_a_tiny_run_executes_makes_the_jobs_that_ran_it_stale(
    tmp_path, monkeypatch
):
    jobs = tiny_jobs()
    listed = json.dumps([job.model_dump_json() for job in jobs.values()])
    words = [sys.executable, "-c", TRACER, SOURCE_ROOT / "wscrl"]
    subprocess.run(words, input=listed, text=True, cwd=tmp_path, check=True)
    ran_by = {}
    for number, record in enumerate(jobs):
        for file, name, line in json.loads((tmp_path / f"{number}.json").read_text()):
            # A validator only checks settings, whose values are in the digest.
            if not name.startswith(("_check_", "_refuse_", "_read_exponents")):
                place = 0 if name.startswith("<") else line
                ran_by.setdefault(Path(file), {}).setdefault(place, set()).add(record)
    assert len(ran_by) > 90
    assert not [job for job in jobs.values() if is_stale(tmp_path / "results/quick", job)]

    copy, chance = shutil.copytree(SOURCE_ROOT / "wscrl", tmp_path / "src/wscrl"), random.Random(0)
    parse = code_hash._parse
    for file, places in sorted(ran_by.items()):
        line = chance.choice(sorted(places))
        (path := copy / file.relative_to(SOURCE_ROOT / "wscrl")).write_text(
            edited(file.read_text("utf-8"), line), "utf-8"
        )

        def parse_edited(module, root, registries, path=path):
            is_it = code_hash._path(module, copy.parent) == path
            return parse(module, copy.parent if is_it else root, registries)

        monkeypatch.setattr(code_hash, "_parse", parse_edited)
        monkeypatch.setattr(code_hash, "code_digest", cache(code_hash.code_digest.__wrapped__))
        now = tiny_jobs()

        fresh = [r for r in places[line] if not is_stale(tmp_path / "results/quick", now[r])]
        assert fresh == [], f"{file}:{line}"


def test_a_kernels_code_counts_and_its_comments_do_not(tmp_path):
    shutil.copytree(SOURCE_ROOT / "wscrl", tmp_path / "wscrl")
    kernel = tmp_path / "wscrl/native/vectors.h"
    source, essences = kernel.read_text(), []

    for addition in ("", "\n/* A remark. */\n", "\nint edited;\n"):
        kernel.write_text(source + addition)
        essences.append(code_hash._parse.__wrapped__(code_hash.KERNELS, tmp_path, False)[0])

    assert essences[0] == essences[1] != essences[2]


def test_rearranged_code_keeps_its_results_only_until_its_next_edit(monkeypatch):
    def planned(digest, earlier):
        own = []
        monkeypatch.setattr(code_hash, "code_digest", lambda *_, **__: digest)
        monkeypatch.setattr(code_hash, "earlier_code", lambda: earlier)
        monkeypatch.setattr(code_hash, "fingerprint", lambda text: own.append(text) or text)
        return Plan(PRESETS, {}).job("fit", "toy", "ilcm", 0), own

    (before, old), (after, new) = planned("before", {}), planned("after", {})
    table = dict(zip(new, old, strict=True))

    assert after != before
    assert planned("after", table)[0] == before
    assert planned("edited", table)[0] not in (before, after)
