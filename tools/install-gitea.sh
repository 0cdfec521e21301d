#!/bin/sh
# Installs the pinned Gitea into .tools/gitea, where the tests look for it.
set -eu
cd "$(dirname "$0")/.."

if ! command -v micromamba >/dev/null 2>&1; then
    echo "micromamba is not installed, so the tests that run a real Gitea will be skipped." >&2
    exit 0
fi

rm -rf .tools/gitea
micromamba create --yes --quiet --prefix "$PWD/.tools/gitea" --override-channels --channel conda-forge gitea=1.25.5
touch .tools/gitea/installed
