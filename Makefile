# Everything here stays on loopback, with credentials that open nothing.
export AWS_EC2_METADATA_DISABLED := true

.PHONY: help build test demo sandbox outage lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/sqskit
	go build -o bin/sqskit ./cmd/sqskit

test: ## Run the tests, with the race detector
	go test -race ./...

demo: ## Run the labels function through an outage and a redrive
	go run ./internal/cmd/demo

sandbox: ## Serve the example functions' dependencies, for sqskit run
	go run ./internal/cmd/sandbox

outage: ## Simulate an outage, and print the table in docs/outages.md
	go test ./internal/outage -count=1 -v -seed 1

lint: .tools/bin/golangci-lint ## Run go vet and golangci-lint, and check that go.mod is tidy
	go vet ./...
	.tools/bin/golangci-lint run
	go mod tidy -diff

.tools/bin/golangci-lint: tools/lint/go.mod
	GOBIN=$(CURDIR)/.tools/bin go -C tools/lint install tool
