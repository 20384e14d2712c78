MODULE  := github.com/headroom/headroom
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PREFIX  ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
TOOLS   := $(CURDIR)/.cache/tools

# grpcnotrace leaves out gRPC's debug pages, whose templates would cost the exporter 3 MiB of resident memory.
TAGS  := grpcnotrace
BUILD := go build -tags $(TAGS) -ldflags '-s -w -X $(MODULE)/cmd/internal/cli.version=$(VERSION)'
LINT  := $(TOOLS)/golangci-lint run --allow-serial-runners
# NVML's own header marks much of itself as deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build build-nvml run install test test-browser test-race test-kubelet test-faults fuzz bench lint generate release-api clean

build:
	CGO_ENABLED=0 $(BUILD) -o bin/ ./cmd/headroom ./cmd/headroom-exporter

# Needs a C compiler, and loads the driver's library when it runs.
build-nvml:
	CGO_ENABLED=1 $(BUILD) -tags $(TAGS),nvml -o bin/headroom-exporter-nvml ./cmd/headroom-exporter

run: build
	@deploy/run-local.sh bin .cache/run

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/headroom bin/headroom-exporter "$(DESTDIR)$(PREFIX)/bin"
	ln -sf headroom "$(DESTDIR)$(PREFIX)/bin/kubectl-headroom"

# TESTFLAGS=-race adds the race detector, which alone needs cgo.
# Package e2e takes longest, so it starts first. Many tests wait on timers, so more of them run at once than there are cores.
test:
	$(if $(findstring -race,$(TESTFLAGS)),,CGO_ENABLED=0) go test -p 3 -parallel 4 $(TESTFLAGS) ./e2e $$(go list ./... | grep -v /e2e/browser)
ifeq ($(shell go env GOOS CGO_ENABLED),linux 1)
	go test $(TESTFLAGS) -tags nvml ./collector/internal/nvml
endif

test-browser: e2e/browser/node_modules/.package-lock.json
	CGO_ENABLED=0 go test -count=1 $(TESTFLAGS) ./e2e/browser

# The accessibility tests load axe-core from here.
e2e/browser/node_modules/.package-lock.json: e2e/browser/package.json e2e/browser/package-lock.json
	cd e2e/browser && npm ci --no-audit --no-fund --loglevel=error

# These packages start goroutines or share state between them. Package aggregator tests the services, the API and the watch.
CONCURRENT := ./aggregator $(addprefix ./aggregator/internal/,edge/access edge/api edge/extender edge/store service/... state/cache) ./collector ./exporter/...
# The skipped test only sends very large reports, one at a time, which takes minutes under the race detector.
test-race:
	CGO_ENABLED=1 go test -race -parallel 4 -timeout 30m -skip TestNodeAtEveryLimit $(CONCURRENT)

# Without cgo, it shares what the programs and the linter have compiled.
test-kubelet:
	CGO_ENABLED=0 go test -tags kubelet -v -count=1 -timeout 60m ./e2e/kubelet/...

# HEADROOM_FAULTS and HEADROOM_FAULTS_SEED choose how many, and which.
test-faults:
	CGO_ENABLED=0 go test -tags faults -v -count=1 -timeout 60m ./e2e/faults

# Go fuzzes one target at a time. FUZZ chooses targets by name, and FUZZPACKAGES by package.
FUZZ         ?= .
FUZZPACKAGES ?= ./...
FUZZTIME     ?= 30s
fuzz:
	@set -e; export CGO_ENABLED=0; \
	for dir in $$(go list -f '{{.Dir}}' $(FUZZPACKAGES)); do \
		for target in $$(grep -hos '^func Fuzz[A-Za-z0-9]*' "$$dir"/*_test.go | cut -c6- | grep -E '$(FUZZ)'); do \
			echo "$$target in $$dir"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$dir"; \
		done; \
	done

bench:
	go test -tags bench -v -count=1 -p 1 -timeout 180m $(TESTFLAGS) ./e2e/bench/...

# Leaving cgo out where it can be lets lint and the built programs share one compilation.
lint: $(TOOLS)/built
	CGO_ENABLED=0 go vet -tags kubelet,bench,faults,release ./...
	CGO_ENABLED=0 $(LINT)
	go vet -tags nvml ./collector/internal/nvml
	$(LINT) --build-tags nvml ./collector/internal/nvml
	go mod tidy -diff
	for module in deploy/release e2e/bench/peers/*; do (cd $$module && CGO_ENABLED=0 $(LINT) && go mod tidy -diff) || exit; done
	cd proto && $(TOOLS)/buf lint && $(TOOLS)/buf format --diff --exit-code && $(TOOLS)/buf breaking --against released.binpb
	rm -rf .cache/generated
	cd proto && PATH="$(TOOLS):$$PATH" buf generate -o ../.cache/generated/proto
	@cd .cache/generated && for file in $$(find . -type f); do \
		cmp -s $$file ../../$$file || { echo "$$file is out of date: run 'make generate'"; exit 1; }; \
	done

generate: $(TOOLS)/built
	cd proto && PATH="$(TOOLS):$$PATH" buf generate

# Run at each release, so that lint holds later changes to it.
release-api: $(TOOLS)/built
	cd proto && $(TOOLS)/buf build --exclude-source-info -o released.binpb

$(TOOLS)/built: tools.mod tools.sum
	CGO_ENABLED=0 GOBIN=$(TOOLS) go install -modfile=tools.mod tool
	touch $@

include web/grafana/plugin.mk
include deploy/release/release.mk

clean:
	rm -rf bin dist .cache

# Writes the manual's pages on commands, routes and metrics from the code.
.PHONY: docs
docs:
	CGO_ENABLED=0 go test ./cmd/headroom ./cmd/headroom-exporter ./aggregator/internal/edge/api ./exporter/internal/metrics -run ReferenceIsCurrent -update
