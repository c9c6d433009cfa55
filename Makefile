TOOLS := node_modules/.bin
SHELL_FILES = .ci/run $(shell find bats tests scripts -name '*.bats' -o -name '*.bash' -o -name '*.sh')
UNIT_TESTS = $(shell find tests -name '*.test.ts' -not -path 'tests/agents/*' | sort)
BATS := node_modules/bats/bin/bats
AGENTS ?= pi pi-next omp claude codex opencode grok kimi
AGENTS_DIR ?= .agents
NODE_TEST := node --import tsx --test --test-reporter=spec

.PHONY: bench build demo soak test lint format typecheck test-unit test-bats test-package test-parity test-agents

build: node_modules/.package-lock.json
	@$(TOOLS)/tsx scripts/build.ts

demo: build
	@bin/fm-custody demo

test: lint typecheck test-unit test-bats

lint: node_modules/.package-lock.json
	$(TOOLS)/biome check --error-on-warnings
	@if command -v shellcheck >/dev/null; then shellcheck -x $(SHELL_FILES); \
	else echo 'shellcheck is not installed: shell files were not linted' >&2; test -z "$$CI"; fi

format: node_modules/.package-lock.json
	$(TOOLS)/biome check --write

typecheck: node_modules/.package-lock.json
	$(TOOLS)/tsc

test-unit: build
	@$(NODE_TEST) --test-concurrency=2 $(UNIT_TESTS)

# JOBS=<n> says how many files run at once.
test-bats: build
	@scripts/bats.sh bats/*.bats bats/contract/*.bats bats/checkout/*.bats

# The contract tests on FirstMate's bash and on ours, and the two side by side. It needs FIRSTMATE=<checkout>.
test-parity: build
	@FIRSTMATE='$(FIRSTMATE)' scripts/parity.sh

test-package: build
	$(BATS) --print-output-on-failure tests/package.bats

# Long runs of crashes and kills. SOAK="simulation kills" selects some.
SOAK ?= $(patsubst tests/soak/%.soak.ts,%,$(wildcard tests/soak/*.soak.ts))
soak: build
	@$(NODE_TEST) --test-concurrency=1 $(SOAK:%=tests/soak/%.soak.ts)

# The real agent CLIs on a scripted model. AGENTS="omp pi" selects some.
test-agents: build
	@tests/agents/install.sh $(AGENTS_DIR) $(AGENTS)
	@status=0; for agent in $(AGENTS); do tests/agents/run.sh $(AGENTS_DIR) $$agent || status=1; done; exit $$status

# FIRSTMATE=<checkout> adds the bash, and our shims in a copy of that checkout. Linux only.
BENCH ?= commands watcher latency wide base-sync pr-sweep
bench: build
	@for name in $(BENCH); do FIRSTMATE='$(FIRSTMATE)' $(TOOLS)/tsx tests/bench/$$name.ts || exit; done

node_modules/.package-lock.json: package-lock.json
	npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund
	@touch $@
