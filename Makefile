GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

# The names of real-broker tests end in OnKafka. Packages take turns, so one cluster runs at a time.
KAFKA_TESTS := -tags kafka -p 1 -timeout 30m -count 1 -run OnKafka

.PHONY: build test test-kafka lint

build:
	go build -o kops ./cmd/kops

test:
	go test $(GOTESTFLAGS) ./...

test-kafka:
	go test $(GOTESTFLAGS) $(KAFKA_TESTS) ./...

lint: $(GOLANGCI_LINT)
	go vet -tags kafka ./...
	$(GOLANGCI_LINT) run

$(GOLANGCI_LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
