VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/shoal-fleet/shoal/internal/version.release=$(VERSION)
export CGO_ENABLED := 0

.PHONY: build demo

build: ## Write bin/shoal-hub, bin/shoal-agent and bin/shoal
	go build -ldflags '$(LDFLAGS)' -o bin/shoal-hub ./cmd/hub
	go build -ldflags '$(LDFLAGS)' -o bin/shoal-agent ./cmd/agent
	go build -ldflags '$(LDFLAGS)' -o bin/shoal ./cmd/shoal

demo: build ## Run a hub and three agents over three real API servers
	go build -o bin/shoal-demo ./e2e/demo
	SHOAL_BIN_DIR='$(CURDIR)/bin' exec bin/shoal-demo

include $(wildcard make/*.mk)
