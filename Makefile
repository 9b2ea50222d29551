PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
EXAMPLE := results/torch_mm/SM7_QV100/stats.csv

# The tests start Python over a thousand times, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: compile-checked example reference test test-quick test-install test-slurm lint

example: $(INSTALLED)
	$(BIN)/snakemake --cores 8 $(EXAMPLE)
	@cat $(EXAMPLE)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --dist worksteal

# Without the outside tools and the corpus, whose tests are slow.
test-quick: $(INSTALLED)
	WARPMILL_CORPUS= $(BIN)/pytest --quick --quiet -rfE --numprocesses auto --dist worksteal \
		-m 'not (accelsim or macsim or gpgpusim)'

# The model with bounds checks, as the tests use it. Each of their workers would compile it too.
compile-checked: $(INSTALLED)
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -c \
		'from warpmill.simulators import get_simulator; from warpmill.study.gpus import load_gpu; get_simulator("builtin").prepare(load_gpu("QV100"))'

# From a wheel and from git, each in a fresh venv. Quick after `make test`, which compiles the model.
test-install: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 tests/install/fresh_venv.py

# Its own environment, because Slurm's executor slows every start of Snakemake.
test-slurm:
	$(PYTHON) -m venv .venv/slurm
	.venv/slurm/bin/pip install --quiet --disable-pip-version-check --editable '.[slurm]'
	.venv/slurm/bin/pip install --quiet --disable-pip-version-check \
		pytest hypothesis snakemake-executor-plugin-cluster-generic
	.venv/slurm/bin/python tests/slurm/one_node.py .venv/slurm/bin/pytest tests/slurm

# The schemas and the manual's tables of keys, after a change to a model's fields.
reference: $(INSTALLED)
	$(BIN)/python docs/generate.py

# The workflow is linted twice, because a configured tracer selects other rules.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/snakemake --lint --config tools='{nvbit: nvbit}'

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "warpmill needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	touch $@
