# Every target does its own set-up. All but test-*, chaos, bench and screenshots need only Python 3.11 or later.

VENV := .venv
BIN := $(VENV)/bin
# Local jobs get the tests' PATH, and a machine may have no `python` of its own.
PYTEST := env PATH="$(CURDIR)/$(BIN):$$PATH" pytest
BENCHMARKS := env PATH="$(CURDIR)/$(BIN):$$PATH" python -m benchmarks
CHECK_PYTHON := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name $(CHECK_PYTHON) 2>/dev/null && echo $$name && break; done)

INSTALL ?= $(BIN)/pip install --quiet --disable-pip-version-check

# Without bytecode, every pytest process would compile the tests and the libraries again.
unexport PYTHONDONTWRITEBYTECODE

NEEDS_RIG := (cluster or frameworks or services or disruptive)

.PHONY: help demo test test-full test-slow test-browser test-postgres test-in-cluster chaos bench screenshots lint format requirements
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14 | sed 's/^/make /'

demo: export POLYAXON_HOME := $(CURDIR)/build/demo
demo: $(VENV)/.base ## Train a small model across three replicas
	@unset POLYAXON_HOST POLYAXON_TOKEN POLYAXON_BACKEND POLYAXON_DATABASE_URL POLYAXON_BROKER_URL POLYAXON_STORAGE_URL; \
	. $(BIN)/activate && polyaxon run -f examples/quickstart/polyaxonfile.yaml --follow && \
	id=$$(polyaxon ls --limit 1 --json | python -c 'import json, sys; print(json.load(sys.stdin)[0]["id"])') && \
	printf '%s\n' "" "To look around, paste:" "" \
		"  . '$(CURDIR)/$(BIN)/activate'" \
		"  export POLYAXON_HOME='$(POLYAXON_HOME)'" \
		"  polyaxon dashboard $$id" \
		"  polyaxon get $$id" \
		"  polyaxon logs $$id --job worker-1" \
		"" "The server is still running. To stop it, after the first two lines above:" "" \
		"  polyaxon server stop"

test: $(VENV)/.dev ## Run the quick tests, which need no root, cluster, service or browser
	$(PYTEST) -n 3 -m "not ($(NEEDS_RIG) or browser or packaging or slow)"

test-full: test ## Run every test; needs root on Debian, and micromamba
	tests/rig/install all
	make test-slow test-browser test-postgres
	tests/rig/server-image
	tests/rig/cluster with make test-in-cluster

# The stages of test-full and .ci/run. They are called as `make` above: a line with $(MAKE) in it runs even under
# `make -n`, and would restart the cluster.
test-slow: $(VENV)/.dev
	$(PYTEST) -n 3 -m "(slow or packaging) and not ($(NEEDS_RIG) or browser)"

test-browser: $(VENV)/.dev
	$(PYTEST) -n 2 -m "browser and not $(NEEDS_RIG)"

test-postgres: $(VENV)/.dev
	$(PYTEST) -n 2 -m "django_db$(if $(GATE), and sql) and not $(NEEDS_RIG)" --postgres

test-in-cluster: $(VENV)/.dev
	$(PYTEST) -n 3 -m "$(NEEDS_RIG) and not disruptive$(if $(GATE), and not extended)"
	$(PYTEST) -n 2 -m "disruptive$(if $(GATE), and not extended)"

chaos: $(VENV)/.dev ## Run the long chaos test; needs what test-full needs
	tests/rig/install services
	POLYAXON_TEST_CHAOS=long tests/rig/cluster with $(PYTEST) tests/server/scheduler/test_chaos.py

bench: $(VENV)/.dev ## Time the platform beside its limits and MLflow; needs what test-full needs
	tests/rig/install services cluster peers
	rm -rf build/benchmarks
	$(BENCHMARKS) sweep pipeline metrics_in logging_call top_50 history importing first_run cli_start
	tests/rig/cluster with $(BENCHMARKS) gangs scale
	@$(BENCHMARKS)

screenshots: $(VENV)/.dev ## Make the README's pictures; ALL=1 puts every page's in build/; needs Chromium
	env PATH="$(CURDIR)/$(BIN):$$PATH" python -m tests.server.web.browser.screenshots $(if $(ALL),--all)

lint: $(VENV)/.dev ## Check style, types, import directions and migrations
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	POLYAXON_HOME='$(CURDIR)/build/lint' $(BIN)/python manage.py makemigrations --check --dry-run

format: $(VENV)/.dev ## Format the code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

COMPILE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make requirements" $(if $(UPGRADE),--upgrade)

requirements: | $(VENV)/.dev ## Compile the pins from pyproject.toml; UPGRADE=1 takes the newest
	$(COMPILE) -o requirements/base.txt
	$(COMPILE) -o requirements/dev.txt --extra dev --constraint requirements/base.txt

$(VENV)/.base $(VENV)/.dev: $(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing $< into $(VENV)"
	@$(INSTALL) --requirement $< --editable .
	@touch $@

$(BIN)/pip:
	@$(or $(PYTHON),false) $(CHECK_PYTHON) || { \
		echo "Python 3.11 or later is needed. Install it, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(VENV)
