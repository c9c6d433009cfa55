TOOLS := node_modules/.bin
SHELL_FILES = .ci/run $(shell find bats tests scripts -name '*.bats' -o -name '*.bash' -o -name '*.sh')
UNIT_TESTS = $(shell find tests -name '*.test.ts' -not -path 'tests/agents/*' | sort)
BATS := node_modules/bats/bin/bats
AGENTS ?= pi pi-next omp claude codex opencode grok kimi
AGENTS_DIR ?= .agents
NODE_TEST := node --import tsx --test --test-reporter=spec

.PHONY: bench build demo generated install soak test lint format typecheck test-unit test-bats test-package test-parity test-agents

build: node_modules/.package-lock.json
	@$(TOOLS)/tsx scripts/build.ts

demo: needs-demo build
	@bin/fm-custody demo

install: build
	@folder=$$(mktemp -d) && npm pack --silent --pack-destination "$$folder" >/dev/null && \
	npm install --global --no-audit --no-fund "$$folder"/*.tgz; status=$$?; rm -rf "$$folder"; exit $$status
	@echo 'Installed; it needs none of its install scripts. Next: fm-custody init ~/crew'

test: needs-test generated lint typecheck test-unit test-bats

needs-%:
	@scripts/needs.sh $*

# The schemas and the manual's tables are written by the build. In CI they have to be committed as it writes them.
generated: build
	@test -z "$$CI" || test -z "$$(git status --porcelain -- schemas docs | tee /dev/stderr)"

lint: needs-test node_modules/.package-lock.json
	$(TOOLS)/biome check --error-on-warnings
	@shellcheck -x $(SHELL_FILES)

format: node_modules/.package-lock.json
	$(TOOLS)/biome check --write

typecheck: node_modules/.package-lock.json
	$(TOOLS)/tsc

test-unit: needs-test build
	@$(NODE_TEST) --test-concurrency=2 $(UNIT_TESTS)

# JOBS=<n> says how many files run at once.
test-bats: needs-test build
	@scripts/bats.sh bats/*.bats bats/contract/*.bats bats/checkout/*.bats

# The contract tests on FirstMate's bash and on ours, and the two side by side. It needs FIRSTMATE=<checkout>.
test-parity: build
	@FIRSTMATE='$(FIRSTMATE)' scripts/parity.sh

test-package: build
	@tests/agents/install.sh $(AGENTS_DIR) npm
	AGENTS_DIR='$(abspath $(AGENTS_DIR))' $(BATS) --print-output-on-failure tests/package.bats

# Long runs of crashes and kills. SOAK="simulation kills" selects some.
SOAK ?= $(patsubst tests/soak/%.soak.ts,%,$(wildcard tests/soak/*.soak.ts))
soak: build
	@$(NODE_TEST) --test-concurrency=1 $(SOAK:%=tests/soak/%.soak.ts)

# The real agent CLIs on a scripted model. AGENTS="omp pi" selects some.
NIGHT_AGENTS ?= $(AGENTS)
test-agents: build
	@tests/agents/install.sh $(AGENTS_DIR) $(AGENTS)
	@status=0; for agent in $(AGENTS); do tests/agents/run.sh $(AGENTS_DIR) $$agent || status=1; done; \
	for agent in $(NIGHT_AGENTS); do \
	  tests/agents/run.sh $(AGENTS_DIR) $$agent tests/agents/night.test.ts $$agent || status=1; \
	done; exit $$status

# FIRSTMATE=<checkout> adds the bash, and our shims in a copy of that checkout. Linux only.
# ONLY=<pattern> selects a benchmark's rows, and ROUNDS=<n> says how often each is measured.
BENCH ?= faults commands overhead relaunch watcher latency wide base-sync pr-sweep follow
bench: build
	@$(if $(filter faults,$(BENCH)),tests/agents/install.sh $(AGENTS_DIR) claude omp pi && \
	  tests/agents/run.sh $(AGENTS_DIR) bench tests/bench/faults.ts $(if $(ONLY),'$(value ONLY)'))
	@for name in $(filter-out faults,$(BENCH)); do \
	  FIRSTMATE='$(FIRSTMATE)' $(TOOLS)/tsx tests/bench/$$name.ts $(if $(ONLY),'$(value ONLY)') || exit; \
	done

node_modules/.package-lock.json: package-lock.json
	npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund
	@touch $@
