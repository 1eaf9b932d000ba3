TOOLS := $(CURDIR)/.tools
LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
EDGE := deploy/edge/node_modules/.package-lock.json
PYTHON := examples/locust examples/permits bench/arena/upstreams
NODE_TYPES := bench/arena/upstreams/node_modules/.package-lock.json
# Modules of their own, which keep their dependencies out of go.mod.
MODULES := bench examples/frameworks nacos nacos/e2e
# Its build tag hides it from ./..., so the checks name it.
FIGURES := cmd/sim/internal/figures/generate.go
CONDA := caddy traefik kubernetes-helm kubernetes-server

# The live tests time real traffic, so they run by themselves. They and deploy's run the built programs,
# whose changes Go's cache of results cannot see.
PACKAGES = $(shell go list ./... | grep -Ev '/(e2e|deploy)(/|$$)')

export PATH := $(PATH):$(TOOLS)/bin
# etcd 3.4 refuses to start on arm64 without this.
export ETCD_UNSUPPORTED_ARCH := $(shell go env GOARCH)

.PHONY: build dist quick test fuzz lint bench arena suite streams chaos soak programs prometheus3 conda clean
.NOTPARALLEL:

## build: put the programs in bin/
build:
	go build -trimpath -o bin/ ./cmd/...

## dist: put release archives in dist/; VERSION=v1.2.3 and PLATFORMS="linux/arm64 ..." replace the defaults
dist:
	@scripts/dist.sh

## quick: run the tests that need no server and little time
quick:
	@go test -short $(PACKAGES)

## test: run everything, against real servers that it fetches if need be and starts itself
test: programs prometheus3 $(EDGE)
	go vet ./...
	go vet $(FIGURES)
	for module in $(MODULES); do go vet -C $$module ./... || exit; done
	@go test -race $(PACKAGES)
	FLYBALL_ETCD=linked go test -race ./store/etcdstore ./watch
	go test ./cmd/sim/internal/autoscale ./cmd/sim/internal/suite
	go test -C bench -race ./...
	go test -C bench -count 1 ./arena
	go test -C examples/frameworks -count 1 ./...
	go test -C nacos -race ./...
	@# Nacos's SDK has a data race of its own when it reconnects.
	go test -C nacos/e2e -count 1 ./...
	go test -count 1 ./deploy
	go test -p 1 -count 1 -run '^TestLive' ./store/redisstore ./cmd/controller/internal/loop
	go test -p 1 -count 1 ./e2e/...
	go test -C e2e/llm -count 1 .

## fuzz: run each fuzz test for FUZZTIME (30s); ONLY=regexp picks tests by package and name
fuzz:
	@scripts/fuzz.sh

LINT_JS = PATH="$(CURDIR)/$(dir $(EDGE)).bin:$$PATH" && biome ci --error-on-warnings . && tsc

## lint: check the Go, the shell, the Python and the JavaScript
lint: $(LINT) $(EDGE) $(NODE_TYPES)
	scripts/programs.sh lint
	$(LINT) run ./...
	$(LINT) run $(FIGURES)
	for module in $(MODULES); do (cd $$module && "$(CURDIR)/$(LINT)" run ./...) || exit; done
	cd e2e/llm && ../../$(LINT) run ./...
	shellcheck scripts/*.sh .ci/run
	flake8 --max-line-length 120 $(PYTHON)
	mypy --disallow-untyped-defs --ignore-missing-imports --cache-dir /dev/null $(PYTHON)
	npm --prefix deploy/edge run --silent lint
	cd internal/chart && $(LINT_JS)
	cd cmd/controller/internal/console/web && $(LINT_JS)
	cd bench/arena/upstreams && $(LINT_JS)
	cd examples/permits && $(LINT_JS)

## bench: measure flyball beside its peers; ONLY=regexp picks rows, ROUNDS=n sets the rounds, and WRITE=1 updates the manual
ROUNDS ?= 5
bench: programs build
	@go run -C bench . -only "$$ONLY" -rounds $(ROUNDS) $(if $(WRITE),-write=../docs/performance.md)

## arena: overload real services behind flyball and its peers; ARGS=-help lists the flags, and WRITE=1 updates the manual
arena: programs
	@go run -C bench ./arena $(if $(WRITE),-write=../docs/comparison.md) $(value ARGS)

## suite: compare flyball with its simulated rivals, and update the manual
suite:
	go run ./cmd/sim suite --json | go run $(FIGURES) suite docs/comparison.md

## streams: do the same on model servers, with the traces in the folder FLYBALL_TRACES
streams:
	go run ./cmd/sim streams --seed=4242 --json "$${FLYBALL_TRACES:?}/azure-llm-2023-conv.csv" "$$FLYBALL_TRACES/mooncake-conversation.jsonl" | \
		go run $(FIGURES) streams docs/comparison.md

## chaos: break a whole installation at random, on each etcd; FAULTS=n says how often, and SEED=n how
FAULTS ?= 500
SEED ?= 1
chaos: programs
	go test -v -count 1 -timeout 0 ./e2e/chaos -faults $(FAULTS) -seed $(SEED)

## soak: churn keys, policies and agents for LENGTH, and measure etcd's growth
LENGTH ?= 30m
soak: programs
	go test -v -count 1 -timeout 0 ./e2e/soak -length $(LENGTH)

# go tool -n builds one of go.mod's tools into Go's cache, so that no test spends its time on that.
programs:
	@scripts/programs.sh test
	@go tool -n go.etcd.io/etcd/server/v3 >/dev/null
	@go tool -n go.etcd.io/etcd/etcdutl/v3 >/dev/null
	@go tool -n agent >/dev/null
	@go tool -n controller >/dev/null
	@go tool -n sim >/dev/null

# Debian has only Prometheus 2. The first build takes about two minutes.
prometheus3:
	@go build -C internal/testserver/prometheus3 -tags remove_all_sd -ldflags=-s -o "$(TOOLS)/prometheus3" github.com/prometheus/prometheus/cmd/prometheus

## conda: fetch, with micromamba, the programs that Debian lacks or has only old; `make test` then runs their tests too
conda: .tools/conda/fetched

.tools/conda/fetched: Makefile
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge $(CONDA)
	touch $@

# workerd, and the Worker's linter and type checker.
$(EDGE): deploy/edge/package-lock.json
	npm --prefix deploy/edge ci --ignore-scripts --no-audit --no-fund

$(NODE_TYPES): bench/arena/upstreams/package-lock.json
	npm --prefix bench/arena/upstreams ci --ignore-scripts --no-audit --no-fund

$(LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

## clean: remove what was built or fetched
clean:
	rm -rf deploy/edge/node_modules bench/arena/upstreams/node_modules bin dist "$(TOOLS)"
