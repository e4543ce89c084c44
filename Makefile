# Each target sets up what it needs in .venv, with nothing but Python 3.11+ and make.
PYTHON ?= python3
BIN := .venv/bin
DEMO := build/demo
NEWEST_PYTHON ?= $(PYTHON)
# Many CI images set this. pytest would then compile itself and its plug-ins in every worker.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest test-newest install-oldest install-newest lint bench docs clean

demo: .venv/demo
	rm -rf $(DEMO)
	$(BIN)/sagafsm check definitions
	$(BIN)/sagafsm render definitions -f mermaid -o $(DEMO)/
	$(BIN)/sagafsm render definitions -f svg --view flow -o $(DEMO)/
	$(BIN)/sagafsm render definitions -f html -o $(DEMO)/
	@echo; echo "An order that goes through:"
	$(BIN)/sagafsm run definitions/order.py --store $(DEMO)/sagas.db
	@echo; echo "An order that the card cannot cover, so it is undone:"
	@$(BIN)/sagafsm run definitions/order.py --store $(DEMO)/sagas.db --id too-dear \
		--input '{"sku": "A1", "quantity": 2, "amount": "900"}' || true
	@echo; echo "The first order again, with no coordinator:"
	$(BIN)/python -m definitions.peers
	@echo
	$(BIN)/sagafsm list --store $(DEMO)/sagas.db
	@$(BIN)/sagafsm show too-dear --store $(DEMO)/sagas.db | grep -q "is compensated"
	@echo; echo "The diagrams are in $(DEMO): open order.html in a browser."

# The tests wait for servers and processes over a third of the time, so 4 workers fill 2 cores.
test: .venv/dev node-modules
	$(BIN)/pytest -q -rs -n 4 --dist loadfile --no-loadscope-reorder

# The quick tests, on the oldest version of each package that pyproject.toml allows, and on the
# newest with NEWEST_PYTHON.
test-oldest test-newest: test-%: install-%
	build/$*/bin/python -m pytest -rs -n 2 --dist loadfile --quick

install-oldest: .venv/pyvenv.cfg
	mkdir -p build
	$(BIN)/python -m tests.support.oldest > build/oldest.txt
	$(call install,build/oldest,$(PYTHON),-c build/oldest.txt)

install-newest: .venv/pyvenv.cfg
	$(call install,build/newest,$(NEWEST_PYTHON))

# Takes a folder for a fresh environment, its Python, and further options for pip.
define install
	$(2) -m venv --clear --without-pip $(1)
	$(BIN)/python -m pip --python $(1) install -q --no-compile -e ".[all]" --group test $(3)
endef

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/python tools/lint_imports.py

bench: .venv/bench
	$(BIN)/python -m benchmarks $(ROWS)

docs: .venv/demo
	$(BIN)/sagafsm render README.md docs/*.md
	mkdir -p build
	sed -e 's/days=3/days=7/' -e 's/<= 1000/<= 500/' -e '/= compensation/d' definitions/loan.py > build/edited.py
	$(BIN)/sagafsm diff definitions/loan.py build/edited.py -o docs/images/diff.svg

clean:
	rm -rf .venv build dist *.egg-info tests/*/node_modules

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"

.venv/demo: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e ".[images]"
	touch $@

.venv/dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e ".[all]" --group dev
	touch $@

.venv/bench: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e ".[all]" --group bench
	touch $@

# Without npm, the tests that need these packages skip and say so.
.PHONY: node-modules
node-modules: $(if $(shell command -v npm),$(patsubst %/package.json,%/node_modules,$(wildcard tests/*/package.json)))

tests/%/node_modules: tests/%/package.json
	npm install --prefix tests/$* --no-package-lock --ignore-scripts --legacy-peer-deps --no-audit --no-fund --loglevel=error
	touch $@
