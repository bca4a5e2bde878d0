PYTHON ?= python3
BIN := .venv/bin
PEERS := build/peers
TOPICS ?= pipeline transport tracking odometry recognition recording identification scaling functions soak

.PHONY: setup demo test lint bench

setup: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: setup
	test -t 0 && test -t 1 && view=--view; $(BIN)/kinopsis demo $$view

test: setup
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal

# mypy and editors find the four folders as kinopsis.* through this link.
build/types/kinopsis:
	mkdir -p build/types
	ln -sfn ../.. $@

lint: setup | build/types/kinopsis
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Apart, since OpenCV's contrib wheel clashes with ours, and ORB-SLAM3 is under the GPL.
$(PEERS)/installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check \
		imagezmq nfoursid opencv-contrib-python-headless pyorbslam3 pyyaml scipy
	touch $@

bench: setup $(if $(wildcard $(DATA)/odometry),$(PEERS)/installed)
	@test -d "$(DATA)/odometry" || { cat benchmarks/README.md; exit 2; }
	@for topic in $(TOPICS); do printf '\n## %s\n\n' $$topic; case $$topic in \
		scaling | functions | soak) set --;; \
		transport) set -- --peer-python $(PEERS)/bin/python;; \
		*) set -- "$(DATA)" --peer-python $(PEERS)/bin/python;; \
	esac; $(BIN)/python benchmarks/$$topic.py "$$@" || exit; done
