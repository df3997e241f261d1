FUZZTIME ?= 30s
FUZZ ?= .
# Each is DIRECTORY:NAME. They are found in the source, because go test -list would link every package's tests.
FUZZ_TARGETS = $(shell grep -roE --include='*_test.go' --exclude-dir=.tools '^func Fuzz[[:alnum:]_]*' . | sed 's|/[^/]*:func |:|' | grep -E '$(FUZZ)' | sort)

.PHONY: fuzz

# Left alone, shrinking one new input can take a whole run.
# go test fuzzes one target at a time. It keeps an input that fails in the package's testdata/fuzz, where make test finds it.
fuzz: ## Run every fuzz target for FUZZTIME each, or those that match FUZZ
	$(if $(FUZZ_TARGETS),,$(error no fuzz target matches FUZZ=$(FUZZ)))
	@failed=; for target in $(FUZZ_TARGETS); do \
		echo "Fuzzing $$target for $(FUZZTIME)"; \
		$(GOTEST) -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x "$${target%:*}" || failed="$$failed $$target"; \
	done; \
	test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }
