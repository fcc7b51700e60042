.PHONY: soak

# The runs are apart so that 1,000 CRDs do not starve the seeds.
soak: ## Run the model test with 200 seeds under the race detector, then the faults at full size
	SHOAL_SOAK=1 CGO_ENABLED=1 go test -race -count=1 -timeout=20m ./e2e/faults -run '^TestModel$$'
	SHOAL_SOAK=1 go test -count=1 -timeout=20m -v ./e2e/faults -run '^(TestManyCRDsAtOnce|TestStaleInTimeWithDefaultIntervals)$$'
