# Short names for `python kit.py ...`, which installs what is missing into .venv first.
PYTHON ?= python3
# PyPI's torch for Linux is a CUDA build of several GB. For the CPU build, set
#   TORCH_INDEX=https://download.pytorch.org/whl/cpu
export TORCH_INDEX
ONLY ?=

NARROW := $(if $(ONLY),-k "$(ONLY)")

.PHONY: test watch notebook submit doctor setup

test: ## Check your answers; ONLY=NAME narrows it to an assignment or an exercise
	@$(PYTHON) kit.py test . $(NARROW) $(ARGS)

watch: ## Check again each time you save
	@$(PYTHON) kit.py watch . $(NARROW) $(ARGS)

notebook: ## Open the lessons in JupyterLab
	@$(PYTHON) kit.py notebook $(ARGS)

submit: ## Write hand-in.zip, and say what it holds
	@$(PYTHON) kit.py submit . $(ARGS)

doctor setup:
	@$(PYTHON) kit.py $@
