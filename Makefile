export CGO_ENABLED := 0

.PHONY: build install uninstall test lint bench

build:
	go build -trimpath -ldflags='-s -w' -o bin/ ./cmd/...

install: build
	bin/cordon install --yes

uninstall: build
	bin/cordon uninstall --yes
