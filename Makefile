BINARY := target/release/pi-run-code
# Everything uses the release profile and the whole workspace, so dependencies are compiled once.
CARGO_FLAGS := --release --workspace --locked
NPM_BIN := shims/node_modules/.bin
PI_INSTALLED := tests/pi/node_modules/.package-lock.json
STAND_IN_INSTALLED := tests/sprites/node_modules/.package-lock.json
WASI_INSTALLED := tests/wasi/node_modules/.package-lock.json
SDKS_INSTALLED := tests/credentials/node_modules/.package-lock.json
TSX_INSTALLED := tests/kernels/node_modules/.package-lock.json
TOOLS_INSTALLED := tests/tools/node_modules/.package-lock.json
ENGINES_INSTALLED := tests/engines/node_modules/.package-lock.json
SUITE_INSTALLED := tests/packages/node_modules/.package-lock.json
CLIENTS_INSTALLED := tests/clients/node_modules/.package-lock.json
RUFF := target/ruff/bin/ruff
ACTIONLINT := target/actionlint/bin/actionlint
LINTED_PYTHON := bench/changes.py bench/sandboxes.py tests/history/programs/operate.py tests/sprites/inside/terminal.py tests/tools/publish.py tools/package
LINTED_PYTHON += fuzz/broker/run.py tests/kernels/opening.py
LINTED_SHELL := tools/boot-kernel tools/boot-kernel-init tools/check-package tools/release tools/test-kernels tools/with-kernel
LINTED_SHELL += tools/with-tools tools/v8/build tools/v8/link-libnode tools/v8/provide tests/clients/offline
LINTED_SHELL += tools/debian-packages.sh tools/other-engines.sh tools/test-engines tools/unpack-uutils
LINTED_SHELL += fuzz/build fuzz/run

FUZZ_SECONDS ?= 60
PREFIX ?= $(HOME)/.local
PACKAGES := target/package

IS_ROOT := $(filter 0,$(shell id -u))
# A few tests are for root alone, and a few for an ordinary user. Their names say so.
NOT_FOR_THIS_USER := --skip $(if $(IS_ROOT),::as_a_user_,::as_root_)
# Root runs some tests again as an ordinary user. So that `make test` stays under an hour, the two share the history's seeds,
# and root leaves the tests of credentials to the other, all but those of the walls.
ROOTS_SEEDS := $(if $(IS_ROOT),SEEDS=$(or $(SEEDS),0..10))
OTHER_SEEDS := SEEDS=$(or $(SEEDS),10..25)
CREDENTIAL_TESTS := *
ROOTS_CREDENTIAL_TESTS := $(if $(IS_ROOT),CREDENTIAL_TESTS=walls)
SUBMAKE = $(MAKE) --assume-old=build --assume-old=build-for-tests
CARGO_TEST_AS_NOBODY := cargo test $(CARGO_FLAGS) --config 'target."cfg(unix)".runner="$(CURDIR)/tools/as-nobody"'
PI_TEST := env PI_RUN_CODE_BIN=$(BINARY) tools/with-node-26 node --test --test-timeout=300000 --test-concurrency=3

# Cargo is asked for the test targets, so that a new one runs in `make check` unless it is listed here.
TEST_TARGETS = $(shell cargo metadata --no-deps --format-version 1 | grep -o '"kind":\["test"\][^}]*' | sed 's/.*"name":"\([^"]*\)".*/\1/')
ENGINE_TESTS := backends environments kernels wasi
SLOW_TESTS := sprite_client
SLOW_CASES := serve::a_thousand_calls limits::the_default_cpu_limit_holds _did_without_ _outside_with
test_targets_but = $(addprefix --test ,$(or $(filter-out $(1),$(TEST_TARGETS)),$(error cargo lists no test targets)))
# With NO_SKIPS set, as it is in CI, what cannot be tested is a failure.
not_tested = printf '\n******** NOT TESTED: %s\n\n' '$(1)' >&2; test -z '$(NO_SKIPS)'

.PHONY: build build-for-tests run install package check-package check test test-on-engine test-without-engine
.PHONY: test-as-nobody test-live bench-backends test-pi test-sprites test-credentials lint
.PHONY: test-kernels test-kernels-briefly test-tools test-main-tools test-node-engine test-clients test-engines
.PHONY: fuzz corpus bench bench-wasi bare-wasmtime node-suite packages-suite wasi-suite wycheproof prepare

build: prepare
	tools/v8/build $(CARGO_FLAGS)

run: build
	$(BINARY) run examples/repo-report.ts

install: build
	tools/package install $(BINARY) "$(DESTDIR)$(PREFIX)"

package: build
	tools/package pack $(BINARY) $(PACKAGES)

check-package: package $(PI_INSTALLED)
	tools/with-node-26 tools/check-package $(BINARY) $(PACKAGES)

# The tests find the binary and this example by their paths.
build-for-tests: prepare
	tools/v8/build $(CARGO_FLAGS) --bins --example host_function

check: build-for-tests
	cargo test $(CARGO_FLAGS) --lib $(call test_targets_but,$(ENGINE_TESTS) $(SLOW_TESTS)) -- $(SLOW_CASES:%=--skip %)
	@echo "make check leaves out the slow tests and those that need Docker or root. make test runs them." >&2

test: build-for-tests $(PI_INSTALLED) $(STAND_IN_INSTALLED) $(WASI_INSTALLED) $(TSX_INSTALLED)
ifneq ($(IS_ROOT)$(PI_RUN_CODE_TEST_DOCKER),)
	tools/with-docker $(SUBMAKE) test-on-engine
else
	$(SUBMAKE) test-without-engine
	@$(call not_tested,all that needs Docker. Run make test as root or set PI_RUN_CODE_TEST_DOCKER.)
endif
ifdef IS_ROOT
	$(SUBMAKE) test-as-nobody
else
	@$(call not_tested,the walls as root. Run make test as root.)
endif

test-on-engine: build-for-tests $(TSX_INSTALLED)
	$(ROOTS_SEEDS) cargo test $(CARGO_FLAGS) --no-fail-fast -- $(NOT_FOR_THIS_USER)
	tools/run-corpus $(BINARY) -- --engine isolate
	tools/with-kernel 0 4 tools/run-corpus $(BINARY)
	$(SUBMAKE) test-node-engine test-pi test-sprites test-credentials test-main-tools $(ROOTS_CREDENTIAL_TESTS)

# A test that needs an engine has docker, debian, uutils or busybox in its name, or is in a file named for the box or Docker.
test-without-engine: build-for-tests $(PI_INSTALLED) $(STAND_IN_INSTALLED) $(WASI_INSTALLED) $(TSX_INSTALLED)
	cargo test $(CARGO_FLAGS) --lib $(call test_targets_but,$(ENGINE_TESTS))
	cargo test $(CARGO_FLAGS) --doc
	cargo test $(CARGO_FLAGS) $(ENGINE_TESTS:%=--test %) -- --skip docker --skip debian --skip uutils --skip busybox $(NOT_FOR_THIS_USER)
	tools/run-corpus $(BINARY) -- --engine isolate
	tools/with-kernel 0 4 tools/run-corpus $(BINARY)
	$(PI_TEST) --test-skip-pattern=/docker/i $(filter-out tests/pi/box% %-docker.test.mjs,$(wildcard tests/pi/*.test.mjs))
	$(SUBMAKE) test-node-engine test-sprites test-credentials test-main-tools

# The walls and the history differ for root, so root tries them a second time as an ordinary user.
test-as-nobody: build-for-tests $(SDKS_INSTALLED) $(TSX_INSTALLED)
	tools/with-node-26 tools/as-nobody $(PI_TEST) 'tests/credentials/*.test.mjs'
	$(CARGO_TEST_AS_NOBODY) --test cli walls::
	$(OTHER_SEEDS) $(CARGO_TEST_AS_NOBODY) --test history
	$(CARGO_TEST_AS_NOBODY) --test kernels -- ::as_a_user_ processes::

test-kernels: build-for-tests $(TSX_INSTALLED)
	tools/test-kernels

test-kernels-briefly: build-for-tests $(TSX_INSTALLED)
ifeq ($(shell uname -m),x86_64)
	tools/test-kernels --briefly
else
	@$(call not_tested,other kernels. Their guests run only x86-64 programs.)
endif

test-engines: build-for-tests $(PI_INSTALLED) $(STAND_IN_INSTALLED)
	tools/test-engines $(ENGINES)

test-node-engine: build-for-tests $(ENGINES_INSTALLED)
	cargo test $(CARGO_FLAGS) --config 'target."cfg(unix)".runner="$(CURDIR)/tools/with-node-26"' --test cli -- engines:: tsconfig:: unfinished:: unsandboxed::
	tools/with-node-26 tools/run-corpus $(BINARY) -- --engine node
	tools/with-node-26 tools/run-corpus $(BINARY) --cases tests/corpus/reported
	$(PI_TEST) 'tests/engines/*.test.mjs'

test-pi: build $(PI_INSTALLED) $(STAND_IN_INSTALLED)
	tools/with-docker $(PI_TEST) 'tests/pi/*.test.mjs'

# Run by root, sshd needs a directory that otherwise only its service makes.
test-credentials: build $(SDKS_INSTALLED)
	$(if $(IS_ROOT),mkdir -p /run/sshd)
	$(PI_TEST) 'tests/credentials/$(CREDENTIAL_TESTS).test.mjs'

test-tools: build $(TOOLS_INSTALLED)
	tools/with-tools all $(PI_TEST) 'tests/tools/*.test.mjs'

test-main-tools: build $(TOOLS_INSTALLED)
	tools/with-tools some $(PI_TEST) --test-name-pattern='^(npm|pnpm 1[01]|uv|cargo|git),' 'tests/tools/*.test.mjs'

test-clients: build $(CLIENTS_INSTALLED)
	tests/clients/offline $(PI_TEST) 'tests/clients/*.test.mjs'

test-sprites: build $(STAND_IN_INSTALLED)
	PI_RUN_CODE_BIN=$(BINARY) tools/with-node-26 node --test --test-timeout=120000 'tests/sprites/*.test.mjs'

# Makes a Sprite for each case, and destroys it.
test-live: build
	@test -n "$$SPRITES_TOKEN$$SPRITE_TOKEN" || { echo "NOT TESTED: set SPRITES_TOKEN to run on real Sprites" >&2; exit 2; }
	PI_RUN_CODE_TEST_LIVE=1 cargo test $(CARGO_FLAGS) --test backends

lint: $(PI_INSTALLED) $(RUFF) $(ACTIONLINT) prepare
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	$(NPM_BIN)/biome ci --error-on-warnings
	$(NPM_BIN)/tsc --project shims
	$(NPM_BIN)/tsc --project pi
	shellcheck --shell=sh $$(find remote runtime -name '*.sh')
	shellcheck $$(find runtime -name '*.bash') $(LINTED_SHELL)
	$(ACTIONLINT) .github/workflows/*.yml
	$(RUFF) check --no-cache --line-length 120 $(LINTED_PYTHON)

fuzz: build
	fuzz/build
	fuzz/run $(BINARY) $(FUZZ_SECONDS)

corpus: build
	tools/run-corpus $(BINARY)

bench: build $(PI_INSTALLED) $(WASI_INSTALLED) bare-wasmtime
	bench/run $(BINARY)
	PI_RUN_CODE_BIN=$(BINARY) tools/with-node-26 node bench/pi.mjs
	$(MAKE) --assume-old=build bench-backends

bench-backends: build $(PI_INSTALLED) $(STAND_IN_INSTALLED)
	tools/with-docker tools/with-node-26 node bench/backends.mjs $(BINARY)

bench-wasi: build $(WASI_INSTALLED) bare-wasmtime
	bench/run $(BINARY) wasi

bare-wasmtime: build
	cargo build $(CARGO_FLAGS) --example bare-wasmtime

wasi-suite: build $(WASI_INSTALLED)
	@test -n "$(CHECKOUT)" || { echo "usage: make wasi-suite CHECKOUT=<wasi-testsuite, branch prod/testsuite-base>" >&2; exit 2; }
	tools/wasi-suite $(BINARY) $(CHECKOUT)
	tools/wasi-suite $(BINARY) $(CHECKOUT) --as-components

node-suite: build
	@test -n "$(CHECKOUT)" || { echo "usage: make node-suite CHECKOUT=<a checkout of Node's tests>" >&2; exit 2; }
	tools/node-suite $(BINARY) $(CHECKOUT) --all

packages-suite: build $(SUITE_INSTALLED)
	tools/with-node-26 tests/packages/run.mjs $(BINARY)

wycheproof: build
	@test -n "$(CHECKOUT)" || { echo "usage: make wycheproof CHECKOUT=<a checkout of C2SP/wycheproof>" >&2; exit 2; }
	$(BINARY) run --engine isolate --allow-read $(CHECKOUT) --memory-mb 1024 --cpu-ms 300000 --timeout-ms 300000 \
	  tools/wycheproof.mjs -- $(CHECKOUT)

prepare: shims/node_modules/.package-lock.json
	@tools/v8/provide

shims/node_modules/.package-lock.json: shims/package-lock.json
	@command -v npm >/dev/null || { echo "npm is missing: install Node.js 20.19 or later" >&2; exit 1; }
	cd shims && npm ci

$(RUFF):
	python3 -m pip install --quiet --target target/ruff ruff==0.17.8

$(ACTIONLINT):
	@command -v micromamba >/dev/null || { echo "install micromamba to fetch actionlint, or pass ACTIONLINT=<its path>" >&2; exit 1; }
	micromamba create -q -y -p $(CURDIR)/target/actionlint -c conda-forge actionlint=1.7.12

$(PI_INSTALLED): tests/pi/package-lock.json
	cd tests/pi && ../../tools/with-node-26 npm ci

tests/sprites/uutils:
	tools/unpack-uutils $@

$(STAND_IN_INSTALLED): tests/sprites/package-lock.json | tests/sprites/uutils
	cd tests/sprites && ../../tools/with-node-26 npm ci

$(SDKS_INSTALLED): tests/credentials/package-lock.json
	cd tests/credentials && ../../tools/with-node-26 npm ci

$(TSX_INSTALLED): tests/kernels/package-lock.json
	cd tests/kernels && npm ci

$(TOOLS_INSTALLED): tests/tools/package-lock.json
	cd tests/tools && ../../tools/with-node-26 npm ci --ignore-scripts

$(ENGINES_INSTALLED): tests/engines/package-lock.json
	cd tests/engines && ../../tools/with-node-26 npm ci --ignore-scripts

$(SUITE_INSTALLED): tests/packages/package-lock.json
	cd tests/packages && ../../tools/with-node-26 npm ci --ignore-scripts

$(CLIENTS_INSTALLED): tests/clients/package-lock.json
	cd tests/clients && ../../tools/with-node-26 npm ci --ignore-scripts

$(WASI_INSTALLED): tests/wasi/package-lock.json
	cd tests/wasi && npm ci
