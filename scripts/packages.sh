# shellcheck shell=sh
# The system's package manager, for the install scripts to source.

has() { command -v "$1" >/dev/null; }

# Prints apt-get, dnf, pacman or brew; or nothing.
package_manager() {
    for manager in apt-get dnf pacman brew; do
        if has "$manager"; then
            echo "$manager"
            return
        fi
    done
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        echo "Running: sudo $*"
        sudo "$@"
    else
        echo "error: this needs root, and there is no sudo; as root, run: $*" >&2
        return 1
    fi
}

install_packages() {
    manager=$(package_manager)
    echo "Installing $* with $manager"
    case $manager in
    apt-get)
        # One unreachable source fails the update, though the others may have the packages.
        as_root apt-get -qq -o DPkg::Lock::Timeout=300 update || true
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 install --yes --no-install-recommends "$@"
        ;;
    dnf) as_root dnf install --assumeyes --quiet "$@" ;;
    pacman) as_root pacman --sync --needed --noconfirm "$@" ;;
    brew) brew install --quiet "$@" ;;
    esac
}
