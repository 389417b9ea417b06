name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    name: Linux on ${{ matrix.cpu }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { cpu: x64, runner: ubuntu-24.04 }
          - { cpu: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    # The tests make their Docker engine from Debian's packages. It needs privileges, and a /var/tmp that is no overlay.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --volume /var/tmp
    env:
      NO_LIBNODE: "1"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Let ordinary users make namespaces
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run
      - run: make check-package
      - uses: actions/upload-artifact@v6
        with:
          name: linux-${{ matrix.cpu }}
          path: target/package/*-linux-*
          if-no-files-found: error
          retention-days: 7
