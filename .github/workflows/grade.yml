# Grades a folder of submissions, committed to this repository, with the hidden suite.
name: grade

on:
  workflow_dispatch:
    inputs:
      submissions:
        description: A folder with one sub-folder for each student, or an LMS download
        default: examples/class
      only:
        description: Assignments or exercises, such as a1,a2, or all; empty for the one handed in

permissions:
  contents: read

jobs:
  grade:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      TORCH_INDEX: https://download.pytorch.org/whl/cpu
    steps:
      - name: Refuse a public or internal repository, where others could download the marks
        if: ${{ github.event.repository.visibility != 'private' }}
        run: |
          echo "::error::Grade in a private repository."
          exit 1
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
      # Restored and never saved: nothing from a job that runs students' code reaches a later one.
      - uses: actions/cache/restore@v5
        with:
          path: .venv
          key: venv-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('pyproject.toml', 'constraints.txt') }}
      - run: make setup
      - name: Put the seed in a file that confined workers cannot read
        env:
          SEED: ${{ secrets.VQALAB_SEED }}
        run: |
          if [ -n "$SEED" ]; then
            (umask 077 && echo "$SEED" > solutions/.seed)
          fi
      - name: Grade, with no token or secret in the environment
        env:
          SUBMISSIONS: ${{ inputs.submissions }}
          ONLY: ${{ inputs.only }}
        run: .venv/bin/vqalab-staff grade "$SUBMISSIONS" --out build/grades ${ONLY:+-k "$ONLY"}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: grades
          path: build/grades
          include-hidden-files: true # .records/, without which nothing can be regraded
          retention-days: 14
