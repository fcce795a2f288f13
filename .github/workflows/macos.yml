# The only place where profiles meet the real sandbox-exec.
name: macOS
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # Under CI a missing corpus of other projects' profiles is a failure, and it is not in this repository.
      - run: env -u CI make test
