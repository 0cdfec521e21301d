#!/bin/sh
# Installs Debian's Chromium, in which the dashboard is tested, unless there is one already.
set -eu

if [ -n "${TOWPATH_TEST_CHROMIUM-}" ] || command -v chromium >/dev/null 2>&1; then
    exit 0
fi

# CI may use sudo. On a person's own machine that is for them to decide.
as_root=
if [ "$(id -u)" != 0 ] && [ "${CI-}" = true ]; then
    as_root="sudo -n"
fi
if ! command -v apt-get >/dev/null 2>&1 || { [ "$(id -u)" != 0 ] && [ -z "$as_root" ]; }; then
    echo "Chromium is not installed, so the dashboard's browser tests will be skipped." >&2
    echo "To run them, install it, or set TOWPATH_TEST_CHROMIUM to the path of Chromium or Chrome." >&2
    exit 0
fi

apt_get() {
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}
apt_get update
apt_get install -y --no-install-recommends chromium fonts-dejavu-core >/dev/null
