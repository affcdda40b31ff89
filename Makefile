PYTHON ?= python3
BIN := .venv/bin
AGENTS_DIR ?= $(CURDIR)/.cache/agents
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 \
	opencode-ai@1.19.5 @mariozechner/pi-coding-agent@0.73.1

.PHONY: demo test check test-real bench pictures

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
	AGENTS_DIR=$(AGENTS_DIR) $(BIN)/pytest -q -n auto -m 'real or slow'

bench: .venv/installed
	$(BIN)/python -m benchmarks

pictures: .venv/installed
	$(BIN)/python -m docs.pictures.make

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@

$(AGENTS_DIR)/installed:
	mkdir -p $(AGENTS_DIR)
	npm install --no-audit --no-fund --prefix $(AGENTS_DIR) $(AGENTS)
	touch $@
