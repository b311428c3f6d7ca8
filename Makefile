.PHONY: all env test test-all test-newest lint schema docs rule-graph benchmark gpu-check

BIN := .venv/bin
READY := .venv/.ready
# A file's tests share slow fixtures, so they stay on one worker. Three keep two cores busy while
# some tests wait for Slurm or pip.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 20

all: env
	@$(BIN)/snakemake --cores all all

env: $(READY)

$(READY): $(wildcard envs/*)
	@bash envs/setup.sh
	@touch $@

test: env
	$(PYTEST) -m "not thorough"

test-all: env
	$(PYTEST)

# The pins suit Blender, which holds numpy and pandas back. A plain `pip install` gets the newest.
NEWEST := .venv/newest
READERS := tests/cli tests/io tests/estimator/test_right_fits.py
test-newest: env
	$(BIN)/python -m pip install --quiet --upgrade --no-warn-conflicts --target $(NEWEST) \
		numpy "pandas<4" scipy networkx fastparquet python-calamine
	PYTHONPATH="$$PWD/$(NEWEST)" $(PYTEST) -m "not slow" $(READERS)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$$PWD/$(BIN):$$PATH" snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

schema: env
	$(BIN)/python -m wscrl.config.root > config/schema.json

docs: env
	$(BIN)/python docs/scores.py
	$(BIN)/python -m mkdocs build

# Needs Graphviz. Edges that a longer path implies are left out.
rule-graph: env
	$(BIN)/snakemake report --rulegraph | tred | dot -Tsvg -Grankdir=LR > docs/rule-graph.svg

benchmark: env
	$(BIN)/python benchmarks/speed.py $(if $(AUTHORS),--authors "$(AUTHORS)")

gpu-check: env
	$(BIN)/python benchmarks/gpu_check.py
