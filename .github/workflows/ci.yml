name: CI

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.job }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        job: [lint, package, docs, oldest_python, newest_python, lowest_versions, scanpy_prerelease]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # pip clones the checkout, to test a git URL.
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.11
            3.13
          cache: pip
      - run: bash .ci/run ${{ matrix.job }}

  other_systems:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-15] # That Mac has an ARM processor.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
      - run: python -m pip install ".[test]"
      - run: python -m pytest
