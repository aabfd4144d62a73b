# Roads from an extract need Python 3.12 or later, so take one wherever the machine has it.
PYTHONS = python3 python3.13 python3.12 python3.14 \
	$(wildcard $(or $(shell pyenv root 2>/dev/null),$(HOME)/.pyenv)/versions/3.1[2-9].*/bin/python) \
	$(shell uv python find '>=3.12' 2>/dev/null)
RECENT := import sys, ensurepip; sys.exit(sys.version_info < (3, 12))
PYTHON ?= $(shell for each in $(PYTHONS); do \
	"$$each" -c '$(RECENT)' 2>/dev/null && echo "$$each" && exit; done; echo python3)
BIN := .venv/bin

.PHONY: run test lint bench constraints

run: .venv/.run
	$(BIN)/streamlit run app.py

test: .venv/.dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=folder also runs the benchmarks on public data; see docs/benchmarks.md.
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA))

# Record the newest versions that the ranges in pyproject.toml allow. Then run make test.
constraints: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make constraints" --extra dev --extra bench \
		--output-file constraints.txt pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml requirements.txt constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
