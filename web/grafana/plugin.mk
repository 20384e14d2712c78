# The Grafana plugin. Only these targets need Node.js.
PLUGIN_ID        := headroom-capacity-datasource
PLUGIN_PLATFORMS ?= linux_amd64 linux_arm64
PLUGIN_SOURCE    := web/grafana
PLUGIN_MODULES   := $(PLUGIN_SOURCE)/node_modules/.package-lock.json
# The SDK's own build sets this tag, which keeps a second JSON library out.
PLUGIN_TAGS      := arrow_json_stdlib
PLUGIN_GO        := CGO_ENABLED=0 go -C $(PLUGIN_SOURCE)

.PHONY: plugin test-plugin lint-plugin

plugin: $(PLUGIN_MODULES)
	$(call package_plugin,$(CURDIR)/dist,$(PLUGIN_PLATFORMS))

# Both halves are tested as they are packed, for this machine alone.
test-plugin: export HEADROOM_TEST_PLUGIN_DIR := $(CURDIR)/.cache/plugin
test-plugin: build $(PLUGIN_MODULES)
	$(call package_plugin,$(HEADROOM_TEST_PLUGIN_DIR),$(shell go env GOOS)_$(shell go env GOARCH))
	$(PLUGIN_GO) test -tags $(PLUGIN_TAGS) -count=1 ./...
	cd $(PLUGIN_SOURCE) && node --test test/*.test.js

lint-plugin: $(TOOLS)/built $(PLUGIN_MODULES)
	$(PLUGIN_GO) vet -tags $(PLUGIN_TAGS) ./...
	cd $(PLUGIN_SOURCE) && CGO_ENABLED=0 $(LINT) --build-tags $(PLUGIN_TAGS)
	$(PLUGIN_GO) mod tidy -diff
	cd $(PLUGIN_SOURCE) && npx --no-install tsc && npx --no-install oxlint src test build.js

$(PLUGIN_MODULES): $(PLUGIN_SOURCE)/package.json $(PLUGIN_SOURCE)/package-lock.json
	cd $(PLUGIN_SOURCE) && npm ci --no-audit --no-fund --loglevel=error

# Writes the plugin's folder and its zip into $1, for the platforms $2.
define package_plugin
rm -rf "$1/$(PLUGIN_ID)" "$1/$(PLUGIN_ID).zip"
cd $(PLUGIN_SOURCE) && node build.js "$1/$(PLUGIN_ID)" $(VERSION)
for platform in $2; do \
	GOOS=$${platform%_*} GOARCH=$${platform#*_} $(PLUGIN_GO) build -tags $(PLUGIN_TAGS) -ldflags '-s -w' \
		-o "$1/$(PLUGIN_ID)/gpx_headroom_$$platform" ./backend || exit; \
done
cp LICENSE "$1/$(PLUGIN_ID)/"
cp docs/reference/grafana-plugin.md "$1/$(PLUGIN_ID)/README.md"
cd "$1" && zip -qr $(PLUGIN_ID).zip $(PLUGIN_ID)
endef
