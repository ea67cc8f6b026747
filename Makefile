# One set of flags for every target, because each further set compiles the cloud SDKs again.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath

TOOLS := $(abspath $(or $(TOFUSEAL_TOOLS),.tools))
BIN := $(TOOLS)/env/bin
export TOFUSEAL_TOOLS := $(TOOLS)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= $(foreach os,linux darwin windows,$(os)-amd64 $(os)-arm64)
DIST ?= dist

.PHONY: install build demo test interop lint govulncheck bench reference tools dist $(PLATFORMS)
.DELETE_ON_ERROR:

# Into $GOBIN, or else ~/go/bin.
install:
	go install ./cmd/tofuseal

build:
	go build -o .build/ ./cmd/tofuseal

demo: build
	@PATH="$(CURDIR)/.build:$$PATH" sh fixtures/data/example/demo.sh

# RACE=1 adds the race detector, which needs a C compiler. The fault sweep is too slow under it.
SWEEP := ./internal/tests/sweep
test:
ifdef RACE
	CGO_ENABLED=1 go test -vet=off -timeout=20m -race $$(go list ./... | grep -v $(SWEEP:.%=%))
	go test -vet=off -timeout=20m $(SWEEP)
else
	go test -vet=off -timeout=20m ./...
endif

# Naming the packages saves linking the tests of those that have nothing to run.
interop: tools
	go test -vet=off -count=1 -timeout=20m -tags=interop -run='^TestInterop' \
		$(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestInterop' ./*/)))

# The linter's cache holds absolute paths, so one shared between checkouts replays another's findings.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.build/lint$(CURDIR)
lint: $(BIN)/golangci-lint
	go vet -tags=interop ./...
	$(BIN)/golangci-lint run ./...

govulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...

# BENCH picks some of them, such as AgainstTofu/large. All take about 30 minutes.
BENCH ?= .
bench: tools
	go test -vet=off -timeout=0 -run='^$$' -bench='$(BENCH)' -benchtime=1x ./internal/tests/bench

# Rewrites the pages of the manual that are made from the code.
reference:
	go test -vet=off ./cmd/tofuseal -run='^TestReference' -rewrite-reference

# Needs micromamba and npm. After changing a version here, delete the folder.
tools: $(BIN)/golangci-lint $(BIN)/fake-gcs-server $(TOOLS)/tofu-1.9/bin/tofu $(TOOLS)/azurite/node_modules/.bin/azurite-blob

CONDA = micromamba create -q -y -c conda-forge --override-channels -p

$(BIN)/golangci-lint:
	$(CONDA) $(TOOLS)/env opentofu=1.11.5 terraform=1.15.5 terragrunt=1.0.6 \
		minio-server moto=5.1.22 flask flask-cors vault=2.0.1 consul=1.7.3 postgresql=18.6 \
		kubernetes-server=1.34.3 etcd=3.4.16 golangci-lint=2.12.2 actionlint

$(BIN)/fake-gcs-server: | $(BIN)/golangci-lint
	GOBIN=$(BIN) go install github.com/fsouza/fake-gcs-server@v1.56.1

$(TOOLS)/tofu-1.9/bin/tofu: | $(BIN)/golangci-lint
	$(CONDA) $(TOOLS)/tofu-1.9 opentofu=1.9.1

$(TOOLS)/azurite/node_modules/.bin/azurite-blob:
	npm install --no-audit --no-fund --loglevel=error --prefix $(TOOLS)/azurite azurite@3.35.0

dist: $(PLATFORMS)
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) tofuseal_$(VERSION)_* > SHA256SUMS

$(PLATFORMS): os = $(firstword $(subst -, ,$@))
$(PLATFORMS): arch = $(lastword $(subst -, ,$@))
$(PLATFORMS): archive = $(abspath $(DIST))/tofuseal_$(VERSION)_$(os)_$(arch)
$(PLATFORMS):
	rm -rf .build/$@ $(archive).* && mkdir -p .build/$@ $(DIST)
	GOOS=$(os) GOARCH=$(arch) go build -ldflags='-s -w -X main.release=$(VERSION)' -o .build/$@/ ./cmd/tofuseal
	cp -R README.md CHANGELOG.md docs .build/$@/
	cd .build/$@ && $(if $(filter windows,$(os)),zip -qr $(archive).zip,tar -czf $(archive).tar.gz) *
