name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: '17 3 * * 1'

permissions:
  contents: read

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # Tests kill servers, and something must reap the orphans.
      options: --init --shm-size=1g
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The slow ones run once a week.
        target: >-
          ${{ fromJSON(github.event_name == 'schedule'
                       && '["test-versions", "sanitize", "coverage"]'
                       || '["lint", "test", "test-versions VERSIONS=18"]') }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git make
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds earlier releases.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: make ${{ matrix.target }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ strategy.job-index }}
          path: tmp_check/log
