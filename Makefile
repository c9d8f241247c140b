PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --constraint constraints.txt
INSTALL_LISTED = $(BIN)/python -c 'import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["project"]$(1), sep="\n")' \
	| $(INSTALL) --requirement /dev/stdin
# pip would use one core. Like pip, this passes over files that are for another Python.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j0 .venv/lib/python* src || true
# The Python packages are installed in place; only these need a new build when they change.
BUILT := pyproject.toml constraints.txt wheel.cmake \
	$(shell find src/aoi_interfaces src/aoi_bringup/launch src/aoi_bringup/config \
		-type f -not -name '*.pyc')
# A third of the work, for the third job.
LINE_TESTS := $(addprefix tests/,system/test_line.py system/test_loading.py \
	system/test_real_boards.py stations aoi_inspection)

.PHONY: setup setup-dev demo test test-system test-line test-units lint wheel

setup: .venv/.installed

setup-dev: .venv/.installed-dev

demo: setup
	$(BIN)/aoi demo

# The system tests wait much of the time, so the others run beside them.
test: setup-dev
	$(MAKE) --jobs=3 --keep-going --output-sync --no-print-directory test-system test-line test-units

test-system: setup-dev
	$(BIN)/pytest -p no:cacheprovider tests/system $(LINE_TESTS:%=--ignore=%)

test-line: setup-dev
	$(BIN)/pytest -p no:cacheprovider $(LINE_TESTS)

test-units: setup-dev
	$(BIN)/pytest --ignore=tests/system $(LINE_TESTS:%=--ignore=%)

lint: setup-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(BIN)/pip
	$(BIN)/pip wheel --no-deps --wheel-dir dist .

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The dependencies are unpacked while the interfaces compile.
.venv/.installed: $(BUILT) | $(BIN)/pip
	@echo "Installing, and compiling the ROS interfaces. This takes a few minutes."
	@$(call INSTALL_LISTED,["dependencies"]) & $(INSTALL) --no-deps --editable .; \
		built=$$?; wait $$! && exit $$built
	@$(COMPILE)
	touch $@

# Asking pip for '.[dev]' would compile the interfaces a second time.
.venv/.installed-dev: .venv/.installed
	@$(call INSTALL_LISTED,["optional-dependencies"]["dev"])
	@$(COMPILE)
	touch $@
