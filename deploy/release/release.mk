# The image and the archives of a release.

# RELEASE is the image's tag, and the version of the chart and of the kubectl plugin.
RELEASE     := $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' deploy/helm/headroom/Chart.yaml)
RELEASE_URL ?= https://$(MODULE)/releases/download/v$(RELEASE)
PLATFORMS   ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
# With -trimpath, nothing that 'make build' has compiled can be used again.
TRIMPATH    ?= -trimpath
CA_BUNDLE   ?= /etc/ssl/certs/ca-certificates.crt

LINUX_PLATFORMS := $(filter linux-%,$(PLATFORMS))
STAGE           := $(CURDIR)/.cache/release
RELEASE_TOOL    := CGO_ENABLED=0 go -C deploy/release run .

# These are Debian's names of the C compilers, whether or not they are for this machine.
CC_linux-amd64 ?= x86_64-linux-gnu-gcc
CC_linux-arm64 ?= aarch64-linux-gnu-gcc

# In a rule for a platform, this sets Go's target.
GO_TARGET = GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*))

# This lists the modules of the image's NVML build. It compiles nothing, so 'make dist' needs no C compiler.
LIST_NVML_MODULES = CGO_ENABLED=1 GOOS=linux go list -deps -tags $(TAGS),nvml \
	-f '{{with .Module}}{{if .Version}}{{.Path}}@{{.Version}}{{end}}{{end}}' ./cmd/headroom-exporter

.PHONY: image push dist test-release FORCE

image: $(LINUX_PLATFORMS:%=$(STAGE)/root/%)
	rm -rf dist/image
	$(RELEASE_TOOL) image $(CURDIR)/dist/image $(RELEASE) $^

push: image
	@test -n "$(IMAGE)" || { echo "Name the repository, as in: make push IMAGE=registry.example.com/headroom"; exit 2; }
	$(RELEASE_TOOL) push $(CURDIR)/dist/image $(IMAGE):$(RELEASE)

dist: $(PLATFORMS:%=$(STAGE)/programs/%) $(PLUGIN_MODULES)
	rm -rf dist/*.* $(STAGE)/archive
	mkdir -p dist $(STAGE)/archive
	for platform in $(PLATFORMS); do \
		folder=$(STAGE)/archive/headroom-$$platform; \
		cp -R $(STAGE)/programs/$$platform $$folder && cp -R LICENSE README.md CHANGELOG.md docs $$folder/ && \
		tar -C $(STAGE)/archive -czf dist/headroom-$$platform.tar.gz headroom-$$platform && \
		mv $$folder/headroom $$folder/kubectl-headroom && \
		tar -C $$folder -czf dist/kubectl-headroom-$$platform.tar.gz kubectl-headroom LICENSE || exit; \
	done
	deploy/release/krew-manifest.sh $(RELEASE) $(RELEASE_URL) dist/kubectl-headroom-*.tar.gz > dist/headroom.krew.yaml
	tar -C deploy/helm -czf dist/headroom-$(RELEASE).tgz headroom
	$(call package_plugin,$(STAGE)/archive,$(subst -,_,$(LINUX_PLATFORMS)))
	mv $(STAGE)/archive/$(PLUGIN_ID).zip dist/
	$(LIST_NVML_MODULES) > $(STAGE)/nvml-modules
	$(RELEASE_TOOL) sbom $(RELEASE) $(STAGE)/programs/*/* $(STAGE)/archive/$(PLUGIN_ID)/gpx_* < $(STAGE)/nvml-modules > dist/headroom.cdx.json
	cd dist && shasum -a 256 *.* > SHA256SUMS

$(STAGE)/programs/%: FORCE
	CGO_ENABLED=0 $(GO_TARGET) $(BUILD) $(TRIMPATH) -o $@/ ./cmd/headroom $(if $(filter linux-%,$*),./cmd/headroom-exporter)

$(STAGE)/root/%: $(STAGE)/programs/%
	@command -v $(CC_$*) >/dev/null || { echo "The NVML build for $* needs $(CC_$*). See docs/setup/deploy.md."; exit 2; }
	rm -rf $@
	mkdir -p $@/usr/local/bin $@/etc/ssl/certs $@/tmp
	cp $</* $@/usr/local/bin/
	CGO_ENABLED=1 CC=$(CC_$*) $(GO_TARGET) $(BUILD) $(TRIMPATH) -tags $(TAGS),nvml -o $@/usr/local/bin/headroom-exporter-nvml ./cmd/headroom-exporter
	deploy/release/copy-libc.sh $(CC_$*) $@/usr/local/bin/headroom-exporter-nvml $@
	cp $(CA_BUNDLE) $@/etc/ssl/certs/ca-certificates.crt
	cp LICENSE $@/

.PRECIOUS: $(STAGE)/programs/%

# It builds for this machine alone, and uses what the other targets have compiled.
test-release:
	$(MAKE) image dist PLATFORMS=$(shell go env GOOS)-$(shell go env GOARCH) TRIMPATH=
	CGO_ENABLED=0 go -C deploy/release test ./...
	CGO_ENABLED=0 go test -tags release -v -count=1 -timeout 20m ./e2e/release
