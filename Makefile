.PHONY: all env test lint schema benchmark

BIN := .venv/bin
READY := .venv/.ready

all: env
	$(BIN)/snakemake --cores all all

env: $(READY)

$(READY): $(wildcard envs/*)
	bash envs/setup.sh
	touch $@

test: env
	$(BIN)/pytest

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$$PWD/$(BIN):$$PATH" snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

schema: env
	$(BIN)/python -m wscrl.specs.config > config/schema.json

benchmark: env
	$(BIN)/python benchmarks/speed.py $(if $(AUTHORS),--authors "$(AUTHORS)")
