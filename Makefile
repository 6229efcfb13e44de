PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
BIN = $(VENV)/bin
# Most tests wait on other processes, so more workers than cores still pay.
PYTEST = $(BIN)/pytest -n 3 --dist worksteal
# The folders of the slower suites, which `make test` leaves to targets of their own.
OWN_TARGETS = jobs devices outside executor bench queue remote pods why slurm

.PHONY: demo test test-jobs test-devices test-sweeps test-queue test-elsewhere test-promises test-screens test-why test-slurm test-frameworks test-ray test-install test-gpu lint format protos screenshots benchmarks bytecode

demo: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" tuiwatch run -- python examples/train.py

test: bytecode
	$(PYTEST) $(addprefix --ignore tests/,$(OWN_TARGETS))

test-jobs: bytecode
	$(PYTEST) tests/jobs

test-devices: bytecode
	$(PYTEST) tests/devices tests/outside

test-sweeps: bytecode
	$(PYTEST) tests/executor tests/bench

test-queue: bytecode
	$(PYTEST) tests/queue

test-elsewhere: bytecode
	$(PYTEST) tests/remote tests/pods

test-promises: bytecode
	$(PYTEST) -m promises

test-screens: bytecode
	$(PYTEST) -m screens

# These jobs keep the cores busy, and more of them at once would change where their time goes.
test-why: bytecode
	$(BIN)/pytest -n 2 tests/why

test-slurm: bytecode
	$(PYTEST) -m "" tests/slurm

# Processes start in half the time with it, and Python may have been told not to write it.
bytecode: $(VENV)/.dev
	$(BIN)/python -m compileall -q tuiwatch

# The trackers' defaults contact other hosts, so they get a network with nothing but loopback.
test-frameworks: $(VENV)/.frameworks
	tools/loopback-only $(BIN)/pytest -m frameworks

# So does Ray.
test-ray: $(VENV)/.ray
	tools/loopback-only $(BIN)/pytest -m ray

test-install: $(VENV)/.dev
	$(BIN)/pytest -m install

# One at a time, since each test needs the GPU to itself.
test-gpu: bytecode
	$(BIN)/pytest -m gpu tests/gpu

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

screenshots: $(VENV)/.dev
	$(BIN)/python -m tools.screenshots

# The peers' defaults contact other hosts too.
benchmarks: bytecode $(PEERS)/.installed
	PEERS=$(abspath $(PEERS)) tools/loopback-only $(BIN)/python -m benchmarks $(ONLY)

$(PEERS)/.installed: requirements/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r $<
	touch $@

protos: $(patsubst protos/%.proto,tuiwatch/core/descriptors/%.binpb,$(wildcard protos/*.proto))

tuiwatch/core/descriptors/%.binpb: protos/%.proto | $(VENV)/.dev
	$(BIN)/python -m grpc_tools.protoc -Iprotos --descriptor_set_out=$@ $<

$(VENV)/.dev: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements/dev.txt -e .
	touch $@

$(VENV)/.%: requirements/%.txt $(VENV)/.dev
	$(BIN)/pip install --quiet -r $< -c requirements/dev.txt
	touch $@
