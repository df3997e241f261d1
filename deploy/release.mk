# Installing and packaging. Run from the root of the checkout.

PREFIX ?= $(HOME)/.local
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

# build-release DIRECTORY: kubectl finds a plugin by its name, so the same program gets both.
build-release = CGO_ENABLED=0 go build -ldflags "-s -w -X github.com/ebb-project/ebb/starter.version=$(VERSION)" -o "$(1)/ebb" . && ln -sf ebb "$(1)/kubectl-ebb"

.PHONY: install dist

install: ## Install ebb and kubectl-ebb in PREFIX/bin
	$(call build-release,$(DESTDIR)$(PREFIX)/bin)
	@echo "Installed ebb $(VERSION) and kubectl-ebb in $(DESTDIR)$(PREFIX)/bin"

dist: ## Build an archive for each of PLATFORMS, with checksums, in DIST
	@set -e; for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		name=ebb_$(VERSION)_$${GOOS}_$${GOARCH}; \
		echo "Building $$name (several minutes the first time)"; \
		$(call build-release,$(DIST)/$$name) || exit; \
		cp LICENSE "$(DIST)/$$name/"; \
		tar -czf "$(DIST)/$$name.tar.gz" -C "$(DIST)/$$name" ebb kubectl-ebb LICENSE; \
		rm -r "$(DIST)/$$name"; \
	done
	cd "$(DIST)" && $(SHA256) ebb_$(VERSION)_*.tar.gz > checksums.txt
