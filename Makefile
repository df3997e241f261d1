export CGO_ENABLED = 0

GOTEST = go test -vet=off -count=1 -timeout 40m
WORKFLOWCHECK = go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0
EXTERNAL = $(sort $(dir $(shell grep -rl --include='*_test.go' --exclude-dir=.tools '^//go:build external' .)))

# with-tools PROGRAMS: installs those that are missing into .tools, and puts them on PATH for what follows.
with-tools = PATH=$$(go run ./tests/cmd/toolpath $(1)) && export PATH &&

.PHONY: build help demo sandbox sandbox-down test test-external lint

build: ## Build bin/ebb
	@test -e bin/ebb || echo "Building ebb: about 5 minutes on two cores the first time, seconds after that." >&2
	@go build -o bin/ebb .

help: ## List these targets
	@awk -F':.*## ' '/^[a-z-]+:.*## /{printf "%-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: build ## Scale a small shop from six nodes to three in a sandbox
	@echo "Building the sandbox: under a minute."
	@go run ./tests/cmd/sandbox demo

sandbox: build ## Leave a sandbox running, and print the environment for it
	@go run ./tests/cmd/sandbox up

sandbox-down: ## Stop the sandbox
	@go run ./tests/cmd/sandbox down

# go test hides what a package prints until it ends, so programs that may need a long build come first.
test: build ## Run unit tests, workflow tests and scenarios
	@go run ./tests/cmd/toolpath etcd kube-apiserver kube-controller-manager kube-scheduler kubectl temporal >/dev/null
	$(GOTEST) ./...

test-external: build ## Run the tests that need programs which Go cannot build
	$(call with-tools,moto_server helm docker-compose postgres temporal) $(GOTEST) -tags external $(EXTERNAL)

lint: ## Run golangci-lint, go vet and Temporal's determinism check
	$(call with-tools,golangci-lint) golangci-lint run
	go vet -tags external ./...
	go run $(WORKFLOWCHECK) ./workflows/...

-include deploy/release.mk
-include tests/bench.mk
-include tests/fuzz.mk
-include tests/soak.mk
