# Runs the public checks on each push. It needs no secret, and may only read the repository.
name: test

on: [push, workflow_dispatch]

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      TORCH_INDEX: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.12"
      - uses: actions/cache/restore@v5
        id: cache
        with:
          path: .venv
          key: venv-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('pyproject.toml', 'constraints.txt') }}
      - run: make setup
      # Saved now: actions/cache saves after a green run only, and unfinished work is red.
      - uses: actions/cache/save@v5
        if: steps.cache.outputs.cache-hit != 'true'
        with:
          path: .venv
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - run: make test ARGS="--github --junit build/junit.xml"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: junit
          path: build/junit.xml
