PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# pip speaks only if it fails.
install = echo 'Installing into $(VENV) ...'; $(BIN)/python -m pip install -e '$(1)' >$(VENV)/pip.log 2>&1 || { cat $(VENV)/pip.log; exit 1; }

.PHONY: demo test test-judges lint bench clean

demo: $(VENV)/.run
	@$(BIN)/fabricc demo

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto

test-judges: $(VENV)/.test
	$(BIN)/pytest -q -rs -m judges

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict fabric
	$(BIN)/lint-imports

bench: $(VENV)/.test
	$(BIN)/python -m benchmarks.run $(ROWS)

clean:
	rm -rf $(VENV) .venv-peers build dist fabricc-demo

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fabricc needs Python 3.11 or later: make PYTHON=python3.12")'
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	@$(call install,.)
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/python
	@$(call install,.[$*])
	@touch $@
