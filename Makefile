export CGO_ENABLED := 0

BIN ?= bin
PROGRAMS ?= ./cmd/...
NUMBER := $(shell sed -n 's/^var number = "\(.*\)"$$/\1/p' internal/version/version.go)
VERSION := $(NUMBER)+$(shell git rev-parse --short=7 HEAD 2>/dev/null || echo unknown)
LDFLAGS :=
# What the tests and the benchmark need and users do not.
TOOLS := $(CURDIR)/.tools
CLIENT := @anthropic-ai/claude-code@2.1.358
PEERS := @openai/codex@0.177.4
GOTESTSUM := gotest.tools/gotestsum@v1.13.0
GOLANGCI := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build install uninstall test lint bench stress tools

build:
	go build -trimpath -ldflags='-s -w -X cordon/internal/version.number=$(VERSION) $(LDFLAGS)' -o $(BIN)/ $(PROGRAMS)

install: build
	$(BIN)/cordon install --yes

uninstall: build
	$(BIN)/cordon uninstall --yes

# The summary names each skipped test and what it lacks.
test:
	go run $(GOTESTSUM) --format pkgname -- -count=1 -timeout 12m ./...

lint:
	go run $(GOLANGCI) run ./...

tools:
	npm install --prefix $(TOOLS) --no-audit --no-fund --no-package-lock $(CLIENT)

bench:
	npm install --prefix $(TOOLS) --no-audit --no-fund --no-package-lock $(CLIENT) $(PEERS)
	go run ./tests/bench -only '$(ONLY)'

stress:
	go run ./tests/stress
