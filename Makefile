PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
BIN = $(VENV)/bin

.PHONY: demo test test-frameworks test-ray test-install lint format protos screenshots benchmarks

demo: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" tuiwatch run -- python examples/train.py

# Most tests wait on other processes, so more workers than cores still pay.
# Those processes start in half the time with bytecode, which Python may be told not to write.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q tuiwatch
	$(BIN)/pytest -n 3 --dist worksteal

test-frameworks: $(VENV)/.frameworks
	$(BIN)/pytest -m frameworks

# Ray's defaults contact other hosts, so it gets a network with nothing but loopback.
test-ray: $(VENV)/.ray
	tools/loopback-only $(BIN)/pytest -m ray

test-install: $(VENV)/.dev
	$(BIN)/pytest -m install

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

# The peers' defaults contact other hosts too. pip compiled their bytecode, but not ours.
benchmarks: $(VENV)/.dev $(PEERS)/.installed
	$(BIN)/python -m compileall -q tuiwatch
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
