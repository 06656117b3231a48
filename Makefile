BIN := $(CURDIR)/.venv/bin
UV := .cache/uv/bin/uv
PINS := templates/pins/dopamine-4.1.2.txt
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup
export PATH := $(BIN):$(PATH)

.PHONY: setup git-lfs demo test test-fast test-matrix test-wild lint bench lock

setup: .venv/ready git-lfs

$(UV):
	python3 -m venv .cache/uv
	.cache/uv/bin/pip install --quiet uv

# Dopamine's pins need Python 3.11, which uv fetches if this machine lacks it. rlsubmit itself runs on 3.10 and newer.
.venv/ready: requirements-dev.txt pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python 3.11 .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --no-deps -r requirements-dev.txt -e .
	touch $@

git-lfs:
	@git lfs version >/dev/null 2>&1 || { \
	  echo "Installing git-lfs with the system's package manager."; \
	  sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	  if command -v apt-get >/dev/null; then $$sudo apt-get update -qq && $$sudo apt-get install -y -qq git-lfs; \
	  elif command -v dnf >/dev/null; then $$sudo dnf install -y git-lfs; \
	  elif command -v pacman >/dev/null; then $$sudo pacman -S --noconfirm git-lfs; \
	  elif command -v brew >/dev/null; then brew install git-lfs; \
	  else echo "No known package manager: install git-lfs from git-lfs.com." >&2; exit 3; fi; }

demo: setup
	@examples/demo.sh demo

# A third worker keeps two cores busy while tests wait for the engine and for downloads.
test: setup
	$(PYTEST) -n 3 -m "not matrix and not wild"

test-fast: setup
	$(PYTEST) -m "not slow and not container and not matrix and not wild"

test-matrix: setup
	$(PYTEST) -m matrix

test-wild: setup
	WILD=$(abspath $(or $(WILD),$(error Give the folder of clones as WILD=FOLDER))) $(PYTEST) -m wild

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: setup
	$(BIN)/python -m benchmarks $(ONLY)

lock: | $(UV)
	sed '/^# no-deps/,$$d' $(PINS) | $(UV) pip compile --quiet --no-header --no-annotate --python-version 3.11 \
	  - templates/pins/dm-control.txt pyproject.toml --group dev > requirements-dev.txt
	sed '1,/^# no-deps/d' $(PINS) >> requirements-dev.txt
