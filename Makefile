PREFIX ?= /usr/local
# Packages take the last tag, or 0.0.0 and the commit before there is one.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0+$(or $(shell git rev-parse --short HEAD 2>/dev/null),source))

# For every target, so that they share one build cache.
export GOFLAGS += -trimpath

ifeq ($(shell uname),Darwin)
# The PostgreSQL parser defines a function that newer macOS has itself.
export CGO_CFLAGS += -O2 -DHAVE_STRCHRNUL
endif

.PHONY: build run test test-clients soak bench lint dist install uninstall clean

build:
	go build -ldflags '-s -X main.release=$(VERSION)' -o bin/clickrunner ./cmd/clickrunner

run: build
	@exec bin/clickrunner serve --data-dir data --http-listen $(or $(CLICKRUNNER_HTTP_LISTEN),127.0.0.1:5491) $(ARGS)

# Go's test cache does not see the program that the tests build, and most tests mostly wait.
TESTFLAGS = -count=1 -parallel 6

# The same commit always gets the same generated inputs.
SEED ?= 1
export RAPID_SEED = $(SEED)

test:
	go test -race $(TESTFLAGS) -timeout 15m $(ARGS) ./...

# tagged runs just the tests in the files that need a build tag.
tagged = $(shell grep -rlE '^//go:build .*\b$(1)\b' --include='*_test.go' .)
run-tagged = go test -tags $(1) $(TESTFLAGS) -timeout $(2) \
	-run '^($(shell sed -nE 's/^func (Test[A-Za-z0-9_]+).*/\1/p' $(call tagged,$(1)) | paste -sd'|' -))$$' \
	$(3) $(ARGS) $(sort $(dir $(call tagged,$(1))))

test-clients:
	@$(call run-tagged,clients,15m)

SOAK ?= 1m
soak:
	go test -race -tags soak $(TESTFLAGS) -timeout 0 -v -run '^TestSoak' ./integration -soak $(SOAK) -seed $(SEED)

bench:
	@$(call run-tagged,bench,60m,-v -p 1)
	go test -p 1 -run '^$$' -bench . -benchmem ./translate/dialect

lint:
	go vet -tags clients,soak,bench ./...
	golangci-lint run

dist: build
	packaging/dist bin/clickrunner $(VERSION) dist

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/clickrunner '$(DESTDIR)$(PREFIX)/bin/clickrunner'

uninstall:
	rm -f '$(DESTDIR)$(PREFIX)/bin/clickrunner'

clean:
	rm -rf bin dist
