export CGO_ENABLED := 0

BIN ?= bin
PROGRAMS ?= ./cmd/...
NUMBER := $(shell sed -n 's/^var number = "\(.*\)"$$/\1/p' internal/version/version.go)
VERSION := $(NUMBER)+$(shell git rev-parse --short=7 HEAD 2>/dev/null || echo unknown)
LDFLAGS :=
# What the tests and the benchmark need and users do not.
TOOLS := $(CURDIR)/.tools
CLIENT := @anthropic-ai/claude-code@2.1.358
PEERS := @openai/codex@0.177.4 @anthropic-ai/sandbox-runtime@0.0.84
GOTESTSUM := gotest.tools/gotestsum@v1.13.0
GORELEASER := github.com/goreleaser/goreleaser/v2@v2.17.0
GOLANGCI := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build install install-system uninstall dist dist-test test lint bench stress stock-kernel tools

build:
	go build -trimpath -ldflags='-s -w -X cordon/internal/version.number=$(VERSION) $(LDFLAGS)' -o $(BIN)/ $(PROGRAMS)

install: build
	$(BIN)/cordon install --yes

uninstall: build
	$(BIN)/cordon uninstall --yes

install-system: build
	sudo $(abspath $(BIN))/cordon install --system --yes

# Every date in a release is its commit's, so that the same commit gives the same bytes.
# Programs enter an archive in the order in which they are finished, so they are built one by one.
dist: export SOURCE_DATE_EPOCH = $(shell git log -1 --format=%ct)
dist: export CORDON_DATE = $(shell TZ=UTC git log -1 --date=format-local:%FT%TZ --format=%cd)
dist: export CORDON_NUMBER = $(NUMBER)
dist: export CORDON_VERSION = $(VERSION)
dist:
	go run $(GORELEASER) release --snapshot --clean --parallelism 1

# Installs from the archive, from the package and from a clone, in the tests' lab. Needs root.
dist-test: dist
	git clone -q file://$(CURDIR) dist/clone
	$(MAKE) -C dist/clone build
	ENGINE=namespace go test -tags dist -count=1 -run Release ./tests

# The summary names each skipped test and what it lacks.
test:
	go run $(GOTESTSUM) --format pkgname -- -count=1 -timeout 12m ./...

lint:
	go run $(GOLANGCI) run ./...

tools:
	npm install --prefix $(TOOLS) --no-audit --no-fund --no-package-lock $(CLIENT)
	npm install --prefix $(TOOLS)/dev --no-audit --no-fund --no-package-lock pnpm@12.31.0 pnpm10@npm:pnpm@10.34.11 playwright-core@1.66.1
	test -x $(TOOLS)/conda/bin/uv || ! command -v micromamba >/dev/null || micromamba create -q -y -p $(TOOLS)/conda -c conda-forge --no-deps uv=0.12.21 gradle=9.3.1
	test -x $(TOOLS)/js/bin/yarn || ! command -v micromamba >/dev/null || { micromamba create -q -y -p $(TOOLS)/js -c conda-forge bun=1.3.11 mise=2026.4.3 && \
		micromamba install -q -y -p $(TOOLS)/js -c conda-forge --no-deps yarn=4.13.0; }

# Needs micromamba, for the Node that sandbox-runtime runs on, and bubblewrap, socat and ripgrep.
bench:
	npm install --prefix $(TOOLS) --no-audit --no-fund --no-package-lock $(CLIENT) $(PEERS)
	test -x $(TOOLS)/node/bin/node || micromamba create -q -y -p $(TOOLS)/node -c conda-forge nodejs=22
	go run ./tests/bench -only '$(ONLY)'

stress:
	go test -tags stress -count=1 -timeout 20m -v -run 'Stress.*$(ONLY)' ./tests

# Runs the kernel-facing tests on Debian's stock kernel, under qemu.
stock-kernel:
	tests/stockkernel/run
