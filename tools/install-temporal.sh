#!/bin/sh
# Installs the pinned Temporal server into .tools/temporal, where the tests and benchmarks look for it.
set -eu
cd "$(dirname "$0")/.."

if ! command -v micromamba >/dev/null 2>&1; then
    echo "micromamba is not installed, so the tests that run a real Temporal server will be skipped." >&2
    exit 0
fi

rm -rf .tools/temporal
micromamba create --yes --quiet --prefix "$PWD/.tools/temporal" --override-channels --channel conda-forge temporalio-cli=1.7.0
touch .tools/temporal/installed
