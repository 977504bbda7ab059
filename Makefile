# Every target sets up .venv first. The variables are described in docs/commands.md.
PYTHON ?= python3
TEAM ?= team
OUT ?= submissions

BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_TOOLS := .venv/.with-tools
LAST_RUN := runs/.last

quote = '$(subst ','\'',$(1))'
# Each of these runs its command once, and only after .venv exists.
gpus = $(eval gpus := $(shell $(BIN)/python -c 'import torch; print(torch.cuda.device_count())'))$(gpus)
launch = $(if $(filter-out 0 1,$(gpus)),$(BIN)/accelerate launch --multi_gpu --num_processes $(gpus) \
	--num_machines 1 --mixed_precision no --dynamo_backend no,$(BIN)/python) -m exist_ensemble

recipe = $(or $(RECIPE),$(if $(TRAIN),$(if $(filter 0,$(gpus)),cpu,gpu),demo))
recipe_name = $(shell basename $(call quote,$(recipe)) | sed -E 's/\.ya?ml$$//')
train_run = $(or $(RUN),runs/$(recipe_name))
last_run = $(or $(RUN),$(shell cat $(LAST_RUN) 2>/dev/null))
# The folder's name holds the edition of the file that was predicted, so take the newest.
submission = $(shell ls -dt $(call quote,$(OUT))/exist20??_$(call quote,$(TEAM)) 2>/dev/null | head -n 1)
gold = $(or $(GOLD),$(TEST))
in_parallel := --numprocesses 2 --dist loadfile --no-loadscope-reorder
overwrite = $(if $(filter-out 0 no false,$(OVERWRITE)),--overwrite)
number = $(if $(NUMBER),--run-number $(call quote,$(NUMBER)))

.PHONY: help demo train train-task1 train-task2 train-task3 train-finegrained ensemble predict \
	evaluate report ready test test-all test-floors lock
.NOTPARALLEL:
.SILENT:

help:
	echo 'make demo                       train, predict and evaluate on the bundled sample'
	echo 'make train-task1 train-task2    [TRAIN=file RECIPE=name RUN=dir SET="key=value ..."]'
	echo 'make train-task3, make train    [the same; train is every task. LABELS=dir has gold files]'
	echo 'make train-finegrained          [the same, and UNLABELLED=file NEGATIVES=file VALIDATION=file]'
	echo 'make predict                    [TEST=file RUN=dir TEAM=name OUT=dir THRESHOLD=0.5 NUMBER=1 EDITION=year]'
	echo 'make evaluate                   [GOLD=file TEAM=name OUT=dir NUMBER=1]'
	echo 'make report                     [GOLD=file RUN=dir OUT=dir]'
	echo 'make ready                      DATA=dir    rebuild the ready model'
	echo 'make test, make test-all        lint, types, and the quick tests or all of them'
	echo 'make test-floors                the tests, on the oldest libraries that the package allows'

demo:
	$(MAKE) --no-print-directory train-task1 train-task2 predict evaluate TRAIN= TEST= GOLD=

# One command trains all the tasks that are asked for, so that their members share the devices.
train train-task1 train-task2 train-task3: ensemble
ensemble: tasks = $(if $(filter train,$(MAKECMDGOALS)),,$(filter train-task%,$(MAKECMDGOALS)))
train-finegrained: tasks = $@
train-finegrained: recipe = $(or $(RECIPE),finegrained)
ensemble train-finegrained: $(INSTALLED)
	echo $(call quote,Recipe: $(recipe). Run: $(train_run). Data: $(or $(TRAIN),the bundled sample).)
	$(BIN)/python -m exist_ensemble train $(if $(TRAIN),$(call quote,$(TRAIN))) $(tasks:train-%=--task %) \
		--recipe $(call quote,$(recipe)) --run $(call quote,$(train_run)) \
		$(if $(LABELS),--gold $(call quote,$(LABELS))) \
		$(if $(UNLABELLED),--unlabelled $(call quote,$(UNLABELLED))) \
		$(if $(NEGATIVES),--negatives $(call quote,$(NEGATIVES))) \
		$(if $(VALIDATION),--validation $(call quote,$(VALIDATION))) \
		$(foreach setting,$(SET),--set $(call quote,$(setting))) \
		$(overwrite) >/dev/null
	mkdir -p $(dir $(LAST_RUN)) && printf '%s\n' $(call quote,$(train_run)) >$(LAST_RUN)

predict: $(INSTALLED)
	$(if $(last_run),,$(error No run has been trained here. Run `make train-task1` first, or give RUN=dir))
	echo $(call quote,Run: $(last_run). Data: $(or $(TEST),the bundled sample).)
	$(launch) predict $(if $(TEST),$(call quote,$(TEST))) --run $(call quote,$(last_run)) \
		--team $(call quote,$(TEAM)) --out $(call quote,$(OUT)) $(number) $(overwrite) \
		$(if $(EDITION),--edition $(call quote,$(EDITION))) \
		$(if $(THRESHOLD),--threshold $(call quote,$(THRESHOLD)))

evaluate: $(INSTALLED)
	$(if $(submission),,$(error $(OUT) has no submission from the team $(TEAM). Run `make predict` first, or give its TEAM and OUT))
	echo $(call quote,Submission: $(submission). Gold: $(or $(gold),the bundled sample).)
	$(BIN)/exist-ensemble evaluate $(call quote,$(submission)) $(number) $(if $(gold),--gold $(call quote,$(gold)))

report: $(INSTALLED)
	$(if $(last_run),,$(error No run has been trained here. Run `make train-task1` first, or give RUN=dir))
	echo $(call quote,Run: $(last_run). Gold: $(or $(gold),the bundled sample).)
	$(BIN)/exist-ensemble report --run $(call quote,$(last_run)) --out $(call quote,$(OUT)/report.html) $(overwrite) \
		$(if $(gold),--gold $(call quote,$(gold))) $(if $(LABELS),--gold $(call quote,$(LABELS)))

ready: $(WITH_TOOLS)
	$(if $(DATA),,$(error Give DATA=dir, the folder of sources that docs/ready-model.md describes))
	$(BIN)/python -m ready $(call quote,$(DATA)) runs/ready --recipe $(call quote,$(RECIPE))

test: tier = -m 'not (slow or spark)'
test test-all: $(WITH_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy & types=$$!; \
	OMP_NUM_THREADS=1 $(BIN)/pytest $(in_parallel) $(tier); tests=$$?; wait $$types && exit $$tests

test-floors:
	$(PYTHON) scripts/make_venv.py .venv-floors --floors
	OMP_NUM_THREADS=1 .venv-floors/bin/pytest $(in_parallel)

# Pins the newest releases within pyproject.toml's ranges, keeping torch where it is.
lock:
	env="$$(mktemp -d)" && trap 'rm -rf "$$env"' EXIT && $(PYTHON) -m venv "$$env" && \
	"$$env/bin/pip" install --quiet "$$(grep '^torch==' requirements.lock)" '.[dev]' && \
	"$$env/bin/pip" freeze --exclude exist-ensemble | sed 's/+cpu$$//' >requirements.lock

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) scripts/make_venv.py .venv
	touch $@

# The lock file has them already.
$(WITH_TOOLS): $(INSTALLED)
	$(if $(wildcard .venv/lib/*/site-packages/inherited.pth),$(BIN)/python scripts/make_venv.py .venv --dev)
	touch $@
