name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  tag:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: tools/release check "$GITHUB_REF_NAME"

  # The binaries that are published are those that were tested.
  test:
    needs: tag
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      # npm trusts this workflow, and needs no token.
      id-token: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - uses: actions/download-artifact@v7
        with:
          pattern: linux-*
          path: target/package
          merge-multiple: true
      - run: tools/release publish "$GITHUB_REF_NAME" target/package
        env:
          GH_TOKEN: ${{ github.token }}
