ENV := .conda
SPEC := environment.yml
BIN := $(ENV)/bin
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) >/dev/null && echo $(tool))))
DEMO := runs/demo

.PHONY: env demo test lint

env: $(ENV)/.ready

$(ENV)/.ready: $(SPEC)
ifeq ($(CONDA),)
	@echo "scenemill's environment comes from conda-forge, and needs micromamba, mamba or conda on the PATH."
	@echo "To get micromamba: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
	@exit 1
endif
	rm -rf $(ENV)
	$(CONDA) env create --quiet --yes --prefix ./$(ENV) --file $(SPEC)
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --root-user-action ignore --editable .
	touch $@

demo: env
	$(BIN)/scenemill sample $(DEMO)/data --images 1500
	rm -f $(DEMO)/recipe.toml
	$(BIN)/scenemill init --visual-genome $(DEMO)/data/visual-genome --gqa $(DEMO)/data/gqa --preset demo --out $(DEMO)/recipe.toml
	$(BIN)/scenemill run $(DEMO)/recipe.toml --out $(DEMO)

test: env
	$(BIN)/python -m pytest -q

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy scenemill
	$(BIN)/lint-imports
