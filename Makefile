BINARY := target/release/pi-run-code
# Everything uses the release profile and the whole workspace, so dependencies are compiled once.
CARGO_FLAGS := --release --workspace --locked
NPM_BIN := shims/node_modules/.bin
PI_INSTALLED := tests/pi/node_modules/.package-lock.json
STAND_IN_INSTALLED := tests/sprites/node_modules/.package-lock.json
WASI_INSTALLED := tests/wasi/node_modules/.package-lock.json

PREFIX ?= $(HOME)/.local
PACKAGES := target/package

.PHONY: build run install package check-package test test-on-engine test-live bench-backends test-unsandboxed test-pi test-sprites lint corpus bench bench-wasi bare-wasmtime node-suite wasi-suite prepare

build: prepare
	cargo build $(CARGO_FLAGS)

run: build
	$(BINARY) run examples/repo-report.ts

install: build
	tools/package install $(BINARY) "$(DESTDIR)$(PREFIX)"

package: build
	tools/package pack $(BINARY) $(PACKAGES)

check-package: package $(PI_INSTALLED)
	tools/with-node-26 tools/check-package $(BINARY) $(PACKAGES)

test: build $(PI_INSTALLED) $(STAND_IN_INSTALLED) $(WASI_INSTALLED)
	tools/with-docker $(MAKE) --assume-old=build test-on-engine

test-on-engine: build
	cargo test $(CARGO_FLAGS)
	tools/run-corpus $(BINARY)
	$(MAKE) --assume-old=build test-unsandboxed test-pi test-sprites
	@# The walls differ for root, so root tries them a second time as an ordinary user.
	@if [ "$$(id -u)" = 0 ]; then \
		cargo test $(CARGO_FLAGS) --config 'target."cfg(unix)".runner="$(CURDIR)/tools/as-nobody"' --test cli walls::; \
	else \
		echo "NOT TESTED: the walls as root. Run make test as root for that." >&2; \
	fi

test-unsandboxed: build
	cargo test $(CARGO_FLAGS) --config 'target."cfg(unix)".runner="$(CURDIR)/tools/with-node-26"' --test cli unsandboxed::
	PI_RUN_CODE_UNSANDBOXED=1 tools/with-node-26 tools/run-corpus $(BINARY)

test-pi: build $(PI_INSTALLED) $(STAND_IN_INSTALLED)
	PI_RUN_CODE_BIN=$(BINARY) tools/with-docker tools/with-node-26 node --test --test-timeout=300000 --test-concurrency=3 'tests/pi/*.test.mjs'

test-sprites: build $(STAND_IN_INSTALLED)
	PI_RUN_CODE_BIN=$(BINARY) tools/with-node-26 node --test --test-timeout=120000 'tests/sprites/*.test.mjs'

# Makes a Sprite for each case, and destroys it.
test-live: build
	@test -n "$$SPRITES_TOKEN$$SPRITE_TOKEN" || { echo "NOT TESTED: set SPRITES_TOKEN to run on real Sprites" >&2; exit 2; }
	PI_RUN_CODE_TEST_LIVE=1 cargo test $(CARGO_FLAGS) --test backends

lint: $(PI_INSTALLED) prepare
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	$(NPM_BIN)/biome ci --error-on-warnings
	$(NPM_BIN)/tsc --project shims
	$(NPM_BIN)/tsc --project pi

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
	tools/node-suite $(BINARY) $(CHECKOUT)

prepare: shims/node_modules/.package-lock.json
	@tools/v8/provide

shims/node_modules/.package-lock.json: shims/package-lock.json
	@command -v npm >/dev/null || { echo "npm is missing: install Node.js 20.19 or later" >&2; exit 1; }
	cd shims && npm ci

$(PI_INSTALLED): tests/pi/package-lock.json
	cd tests/pi && ../../tools/with-node-26 npm ci

$(STAND_IN_INSTALLED): tests/sprites/package-lock.json
	cd tests/sprites && ../../tools/with-node-26 npm ci

$(WASI_INSTALLED): tests/wasi/package-lock.json
	cd tests/wasi && npm ci
