PYTHON ?= python3
BIN := .venv/bin
MINUTES ?= 10
SEED ?= 1
AGENTS_DIR ?= $(CURDIR)/.cache/agents
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 \
	opencode-ai@1.19.5 @mariozechner/pi-coding-agent@0.73.1
FUZZ_TARGETS ?= claude codex opencode pi limit brief todo ledger shard
FUZZ_SECONDS ?= 60

# Tests start flywheel hundreds of times, and would compile it anew for each.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check test-real soak fuzz bench pictures

demo: .venv/installed
	$(BIN)/flywheel demo

test: .venv/installed
	$(BIN)/pytest -q -n auto

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-real: .venv/installed $(AGENTS_DIR)/installed
	AGENTS_DIR=$(AGENTS_DIR) $(BIN)/pytest -q -n auto --timeout=900 -m 'real or slow'

fuzz: .venv/fuzz-installed
	for target in $(FUZZ_TARGETS); do \
		$(BIN)/python -m tests.fuzz $$target -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

soak: .venv/installed
	$(BIN)/python -m tests.soak --minutes $(MINUTES) --seed $(SEED)

bench: .venv/installed
	$(BIN)/python -m benchmarks

pictures: .venv/installed
	$(BIN)/python -m docs.pictures.make

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --no-compile -e '.[dev]'
	touch $@

.venv/fuzz-installed: .venv/installed
	$(BIN)/python -m pip install -q -e '.[fuzz]'
	touch $@

$(AGENTS_DIR)/installed:
	mkdir -p $(AGENTS_DIR)
	npm install --no-audit --no-fund --prefix $(AGENTS_DIR) $(AGENTS)
	touch $@
