PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The tests start the command hundreds of times, and it would be compiled anew for each.
unexport CMD PYTHONDONTWRITEBYTECODE

.PHONY: bench demo test test-vm test-install test-cloud test-crowd faults pairs churn lab lab-parts lint lock vault haproxy3 pythons tools

demo: .venv/installed
	@$(BIN)/bootstrapper demo

test: .venv/installed-dev
	$(BIN)/pytest -m "not vm and not cloud and not install" --numprocesses 6 --dist worksteal

# CI has SKIP=long, to stay under an hour on a slow machine.
SKIPPED := $(if $(SKIP), and not $(SKIP))

test-vm: .venv/installed-dev
	$(BIN)/pytest -m "vm$(SKIPPED)" --numprocesses 3 --dist worksteal --durations 10

test-install: .venv/installed-dev
	$(BIN)/pytest -m install --numprocesses 2

# Each of pytest's workers runs in a lab of its own, so a test can stop a service or count every server.
LABS ?= 2
test-cloud: .venv/installed-dev
	$(BIN)/pytest -m "cloud and not crowd$(SKIPPED)" --dist load --maxschedchunk 1 --durations 10 \
		--tx '$(LABS)*popen//python=$(BIN)/python -m tests.lab.openstack python' $(TESTS)

# Not in CI, which has no time for it.
test-crowd: .venv/installed-dev
	$(BIN)/python -m tests.lab.openstack -- $(BIN)/pytest -m crowd --durations 2 --capture no

SEED ?= 1
RUNS ?= 300
faults: .venv/installed-dev
	$(BIN)/python -m tests.system.faults --seed $(SEED) --runs $(RUNS) $(if $(ONLY),--only $(ONLY)) \
		$(if $(PLANT),--plant '$(PLANT)')

# `make test-vm` has a few. Each pair runs on FRR and on netconfd, once whole and once with killed workers.
PAIRS ?= 200
pairs: .venv/installed-dev
	SEED=$(SEED) PAIRS=$(PAIRS) $(BIN)/pytest tests/system/ensure/test_pairs.py --numprocesses 3

# `make test-vm` has a short one. HAPROXY=3 takes that release.
CHANGES ?= 200
churn: .venv/installed-dev
	SEED=$(SEED) CHANGES=$(CHANGES) $(BIN)/pytest tests/system/churn --capture no

# CMD goes through the environment, so that it reaches the lab's shell as it was typed.
lab: export LAB_COMMAND := $(value CMD)
lab: .venv/installed-dev
	@$(BIN)/python -m tests.lab.openstack -- bash $${LAB_COMMAND:+-c "$$LAB_COMMAND"}

# What the lab's first start would download, so that CI can do that beside its other downloads.
lab-parts: .venv/installed-dev
	$(BIN)/python -m tests.lab.openstack --install

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# The real Vault that the tests start.
vault: .cache/vault/bin/vault

.cache/vault/bin/vault:
	micromamba create --quiet --yes --prefix $(CURDIR)/.cache/vault --channel conda-forge vault=2.0.1

# HAProxy 3.0, on which the tests of its driver run as well as on the installed one.
haproxy3: .cache/haproxy3/haproxy

.cache/haproxy3/haproxy:
	scripts/unpack_program.sh $(@D) trixie haproxy /usr/sbin/haproxy

# The other Pythons that `make test-install` installs the package into, and an old Heat on the oldest of them.
pythons: .cache/python3.12/bin/python .cache/python3.13/bin/python .cache/old-heat/installed

.cache/old-heat/installed: tests/lab/old_heat/requirements.txt | .cache/python3.10/bin/python
	.cache/python3.10/bin/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --use-pep517 --requirement $<
	@touch $@

.cache/python%/bin/python:
	micromamba create --quiet --yes --prefix $(CURDIR)/.cache/python$* --channel conda-forge python=$*

# Programs from PyPI that the tests start, each in an environment of its own.
tools: $(patsubst tests/lab/tools/%.txt,.cache/tools/%/installed,$(wildcard tests/lab/tools/*.txt))

.cache/tools/%/installed: tests/lab/tools/%.txt
	$(PYTHON) scripts/make_venv.py $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --requirement $<
	@touch $@

# Not in CI. tests/bench/__main__.py explains ROWS, SAMPLES and ONLY.
bench: .venv/installed-dev $(patsubst %,.cache/bench/%/installed,bootstrapper netmiko scrapli ansible)
	@$(BIN)/python -m tests.bench

.cache/bench/%/installed: tests/bench/%.txt
	@$(PYTHON) scripts/make_venv.py $(@D) >&2
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --requirement $<
	@touch $@

.cache/bench/bootstrapper/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) scripts/make_venv.py $(@D) >&2
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --constraint requirements-dev.txt .
	@touch $@

lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev --output-file requirements-dev.txt

$(BIN)/pip:
	$(PYTHON) scripts/make_venv.py .venv

.venv/installed: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(INSTALL) --constraint requirements-dev.txt --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@
