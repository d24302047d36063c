# `make test` needs only Go and make. scripts/need.sh gets the rest.

NEED := scripts/need.sh
GOLANGCI_LINT_VERSION := v2.16.0
export GOLANGCI_LINT_VERSION
GOVULNCHECK_VERSION := v1.11.0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: format soak test conformance chaos clients lint vulncheck build dist vet-platforms bench bench-postgres bench-redis bench-people bench-approvals bench-catalogues bench-specs bench-tokens bench-audit bench-disk bench-memory bench-arguments bench-wide

# The linters include go vet. Most tests start the whole gateway in their own process, and run under the race detector.
# Those in conformance share one real binary. `make test ARGS=-race` checks that for races too, and takes twice as long.
test: lint
	@$(NEED) npm-packages
	@$(NEED) chromium
	@$(NEED) redis-server
	@$(NEED) postgres
	@$(NEED) pgbouncer
	@$(NEED) nginx
	go test -race -vet=off -timeout 20m $$(go list ./... | grep -v /conformance)
	go build $(ARGS) -o .tools/test/gatehouse ./cmd/gatehouse
	GATEHOUSE_TEST_BINARY='$(CURDIR)/.tools/test/gatehouse' go test $(ARGS) -vet=off -timeout 20m ./conformance/...

# Run from its own folder, `go test` shows the table and caches nothing.
conformance:
	@$(NEED) redis-server
	@$(NEED) postgres
	@$(NEED) npm-packages go test -C conformance/suite -race

# `make chaos ARGS='-seed 7'` makes other choices. `make test` has a short run.
chaos:
	@$(NEED) postgres
	@$(NEED) redis-server go test -C conformance/chaos -v -parallel 4 -timeout 15m -full $(ARGS)

# `make clients ARGS='-run /codex'` runs one client. The tests' network reaches no module proxy, so the binary is built first.
clients:
	go build -o .tools/clients/gatehouse ./cmd/gatehouse
	@CI=true $(NEED) ip
	@CI=true GATEHOUSE_TEST_BINARY='$(CURDIR)/.tools/clients/gatehouse' $(NEED) clients \
		go test -C conformance/clients -exec '$(CURDIR)/scripts/loopback-only.sh' -v -timeout 20m -clients $(ARGS)

# `make soak ARGS='-duration 6m'` makes a shorter run.
soak:
	go test -C conformance/soak -run '^$$' -bench . -benchtime 1x -v -timeout 0 $(ARGS)

lint:
	@$(NEED) golangci-lint golangci-lint run --allow-serial-runners ./...
	@$(NEED) npm-packages conformance/node/node_modules/.bin/eslint --config conformance/node/eslint.config.js --max-warnings 0 .
	@$(NEED) shellcheck shellcheck .ci/run scripts/*.sh
	@$(NEED) luacheck luacheck --quiet --std luajit --globals init request response done --read-globals wrk -- conformance/bench/calls.lua

# This also wraps long lines.
format:
	@$(NEED) golangci-lint golangci-lint fmt

# This needs to reach Go's vulnerability database, or a copy: ARGS='-db file:///path'.
vulncheck:
	go run golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION) $(ARGS) ./...

build:
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w -X main.stamped=$(VERSION)' -o dist/gatehouse ./cmd/gatehouse

# `make dist VERSION=v1.2.0 PLATFORMS=linux/amd64` makes one archive.
dist:
	CGO_ENABLED=0 go run -trimpath ./scripts/dist -version '$(VERSION)' $(PLATFORMS)

# `make test` vets only this platform: each further one compiles every dependency again.
vet-platforms:
	for p in $(PLATFORMS); do echo $$p; CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/} go vet -trimpath ./... || exit; done

# `make bench ARGS=-h` lists the flags that pick rows and durations.
bench:
	@$(NEED) wrk go run ./conformance/bench $(ARGS)

bench-postgres:
	@$(NEED) wrk
	@$(NEED) postgres go run ./conformance/bench -postgres -rows modern $(ARGS)

bench-redis:
	@$(NEED) wrk
	@$(NEED) redis-server go run ./conformance/bench -redis -rows modern $(ARGS)

bench-people:
	@$(NEED) wrk go run ./conformance/bench -people 1000 -rows '100B x32' $(ARGS)

bench-approvals:
	go test -C conformance/scale -run '^$$' -bench Approvals -benchtime 1x

bench-catalogues:
	go test -C conformance/scale -bench Catalogues -benchtime 1x

bench-specs:
	@$(NEED) npm-packages go test -C conformance/scale -run '^$$' -bench Specs -benchtime 1x

# `make bench-tokens ARGS='-specs DIR'` names the folder of Slack's and Box's specs. GATEHOUSE_TEST_BINARY names another build.
bench-tokens:
	@$(NEED) npm-packages go test -C conformance/scale -run '^$$' -bench Tokens -benchtime 1x -v $(ARGS)

# `make bench-audit ARGS='-calls 100000'` makes a shorter log, and `ARGS=-postgres` keeps it there.
bench-audit:
	go test -C conformance/scale -run '^$$' -bench Audit -benchtime 1x -timeout 30m $(ARGS)

# `make bench-disk ARGS='-binary FILE'` measures another build.
bench-disk:
	@$(NEED) redis-server go test ./conformance -run '^$$' -bench OneCaller -benchtime 1x $(ARGS)

# `make bench-memory PARTS=load` leaves out the single requests. A gateway that passes 2 GB is killed.
bench-memory:
	go test -C conformance/scale -run '^$$' -bench 'Memory/$(PARTS)' -benchtime 1x -timeout 10m

# `make bench-arguments PARTS=zeros/form` sends one shape down some ways.
bench-arguments:
	go test -C conformance/requests -run '^$$' -bench 'ArgumentMemory/$(PARTS)' -benchtime 1x -timeout 20m

# `make bench-wide PARTS='results|rules'` runs some parts, and `ARGS=-postgres` runs them on that store.
bench-wide:
	go test -C conformance/wide -bench 'Wide/($(PARTS))' -benchtime 1x $(ARGS)
