PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
FOLDERS := calibration daemon models pipeline tools
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint

demo: $(VENV)/.core
	$(BIN)/chamberctl demo demo-chamber

test: $(VENV)/.all
	sh tools/system-packages.sh mosquitto libzbar0 chromium systemd openssl git
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# mypy cannot follow setuptools' package-dir, so it is shown the same layout as links.
lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .links/chamberctl
	for folder in $(FOLDERS); do ln -sfn ../../$$folder .links/chamberctl/$$folder; done
	$(BIN)/mypy --package chamberctl
	PYTHONPATH=.links $(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -c 'import ensurepip' || sh tools/system-packages.sh python3-venv
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	touch $@

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[train,cluster,dev]'
	touch $@ $(VENV)/.core
