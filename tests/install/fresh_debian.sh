#!/bin/bash
# Runs the README's two commands on the committed code, in a new minimal Debian root that has no
# compiler, Python or CUDA toolkit. Needs root and debootstrap.
# Usage: tests/install/fresh_debian.sh [SUITE [COMMAND...]]      The default suite is bookworm.
set -euo pipefail
cd "$(dirname "$0")/../.."

suite=${1:-bookworm}
commands=("${@:2}")
[ ${#commands[@]} -gt 0 ] || commands=(examples/demo.sh tests/run.sh)
root=$(mktemp -d -t vramtrace-debian-XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# The new root must reach the package sources as this machine does.
share_network_settings() {
    local file
    for file in /etc/hosts /etc/pip.conf /usr/local/share/ca-certificates; do
        [ ! -e "$file" ] || cp -rL --parents "$file" "$root"
    done
    apt-config dump Acquire | grep -Ei '::(proxy|check-)' >"$root/etc/apt/apt.conf.d/99host" || true
}

# The mounts are private to the command, and end with it.
in_root() {
    local variables
    mapfile -t variables < <(env | grep -Ei '^((https?|no)_proxy|PIP_INDEX_URL)=')
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child bash -ec '
        mount -t proc proc "$0/proc"
        mount --rbind /dev "$0/dev"
        mount --rbind /sys "$0/sys"
        exec chroot "$0" "$@"' "$root" \
        env -i -C /vramtrace HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "${variables[@]}" "$@"
}

echo "== Installing Debian $suite in $root"
debootstrap --variant=minbase "$suite" "$root" >/dev/null
share_network_settings
git clone --quiet --no-local . "$root/vramtrace"
for command in "${commands[@]}"; do
    echo "== $command"
    in_root bash -c "$command"
done
echo "== Passed in a fresh Debian $suite"
