.PHONY: bench

# go test prints a package's figures as they come only when it is given that package alone.
BENCH = go test -vet=off -run '^$$' -timeout 60m

bench: build ## Measure speed against kubectl, and scale: about 14 minutes, on an otherwise idle machine
	$(BENCH) ./tests/bench -benchtime 1x -bench 'TwelveReplicas|TwentyOfFortyNodes'
	$(BENCH) ./tests/bench -benchtime 10x -bench EmptyNode
	$(BENCH) ./internal/plan -benchtime 5x -bench 'Plan$$'
	$(BENCH) ./tests/bench -benchtime 1x -bench Waiting
	$(BENCH) ./tests/bench -benchtime 1x -bench HalveAPool
