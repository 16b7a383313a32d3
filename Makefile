GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

# The names of real-broker tests end in OnKafka. Packages take turns, so one cluster runs at a time.
KAFKA_TESTS := -tags kafka -p 1 -timeout 30m -count 1 -run OnKafka

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unversioned)

# Each entry is a release, with +zk for ZooKeeper mode.
MATRIX ?= 3.0.0+zk 3.9.1+zk 3.9.1 4.0.2 4.4.0
# These choose their own releases, so make test-kafka covers them.
OWN_RELEASE_TESTS := UpgradeOnKafka|WithoutCordonOnKafka|CannotEndOnKafka|TestFinalize|TestFeature|TestMigration|AutoJoinsOnKafka

.PHONY: build test test-kafka test-matrix teeth fuzz lint bench dist

build:
	go build -ldflags "-X main.version=$(VERSION)" -o kops ./cmd/kops

test:
	go test $(GOTESTFLAGS) ./...

test-kafka:
	go test $(GOTESTFLAGS) $(KAFKA_TESTS) ./...

test-matrix:
	@failed=; for entry in $(MATRIX); do \
		echo "== Kafka $$entry"; \
		KOPS_LAB_VERSION=$$entry $(MAKE) --no-print-directory test-kafka GOTESTFLAGS="$(GOTESTFLAGS) -skip '$(OWN_RELEASE_TESTS)'" || failed="$$failed $$entry"; \
	done; test -z "$$failed" || { echo "failed on:$$failed"; exit 1; }

teeth:
	go run ./scripts/teeth

# Go fuzzes one target at a time.
FUZZTIME ?= 15s
fuzz:
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test $(GOTESTFLAGS) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "$$(dirname "$$file")" || exit 1; \
	done

bench:
	go run ./scripts/bench $(BENCH)

dist:
	scripts/dist $(VERSION)

lint: $(GOLANGCI_LINT)
	go vet -tags kafka ./...
	$(GOLANGCI_LINT) run

$(GOLANGCI_LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
