#!/usr/bin/env bash
# Build .venv/ with micromamba, mamba or conda if there is one, else as a plain venv.
# ROUTE=venv, or the name of one of those tools, overrides the choice.
# WSCRL_HARDWARE=cpu, cuda or cuda12 overrides the choice of torch.
set -euo pipefail
cd "$(dirname "$0")/.."

TORCH=2.13.0
prefix=$PWD/.venv
log=setup.log

first_on_path() {
    for tool in "$@"; do
        if command -v "$tool" >/dev/null; then
            echo "$tool"
            return
        fi
    done
}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

build_with_conda() {
    if [ "$1" = conda ]; then
        conda env create --prefix "$prefix" --file "envs/$hardware.yaml"
    else
        "$1" env create --yes --prefix "$prefix" --file "envs/$hardware.yaml"
    fi
    if [ "$(uname)" = Linux ]; then
        "$1" install --yes --prefix "$prefix" --channel conda-forge --file envs/linux-graphics.txt
    fi
    if ! command -v cc >/dev/null; then
        "$1" install --yes --prefix "$prefix" --channel conda-forge c-compiler
    fi
}

# Installs Debian packages where we may, and otherwise prints the line to run.
install_packages() {
    local install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y $*"
    if command -v apt-get >/dev/null; then
        if [ "$(id -u)" = 0 ]; then
            sh -c "$install" && return
        elif sudo -n true 2>/dev/null; then
            sudo -n sh -c "$install" && return
        fi
    fi
    printf '%s\n' "System packages are missing. On Debian 12 or Ubuntu 22.04, run:" \
        "    sudo sh -c '$install'" \
        "Or put micromamba, mamba or conda on the path, which needs no root." >&3
    return 1
}

find_python() {
    local check='import ensurepip, sys; sys.exit(sys.version_info[:2] != (3, 11))'
    for python in python3.11 python3 python; do
        "$python" -c "$check" 2>/dev/null && return
    done
    return 1
}

build_with_venv() {
    # Debian ships Python without its venv module.
    find_python || { install_packages python3.11 python3.11-venv && find_python; } || exit 1
    "$python" -m venv "$prefix"
    if [ "$hardware" = cpu ] && [ "$(uname)" = Linux ]; then
        # PyPI's Linux wheel would pull in gigabytes of CUDA.
        pip_install --no-deps --retries 2 --index-url https://download.pytorch.org/whl/cpu \
            "torch==$TORCH+cpu"
    elif [ "$hardware" = cuda12 ]; then
        pip_install --extra-index-url https://download.pytorch.org/whl/cu126 "torch==$TORCH+cu126"
    fi
    pip_install "torch==$TORCH" -r envs/requirements.txt
}

pip_install() {
    "$prefix/bin/python" -m pip install --quiet "$@"
}

hardware=${WSCRL_HARDWARE:-$(bash envs/hardware.sh)}
case $hardware in
    cpu | cuda | cuda12) ;;
    *) fail "WSCRL_HARDWARE must be cpu, cuda or cuda12, not '$hardware'." ;;
esac
route=${ROUTE:-$(first_on_path micromamba mamba conda)}
case ${route:=venv} in
    venv) build=build_with_venv ;;
    micromamba | mamba | conda) build=build_with_conda ;;
    *) fail "ROUTE must be venv, micromamba, mamba or conda, not '$route'." ;;
esac

echo "Building .venv with $route for $hardware. This takes a few minutes; $log has the details."
exec 3>&2 >"$log" 2>&1 </dev/null
trap '[ $? = 0 ] || { tail -n 20 "$log"; echo "The set-up failed. See $log."; } >&3' EXIT
rm -rf "$prefix"
# Packages in ~/.local must not stand in for the pinned ones.
export PYTHONNOUSERSITE=1
"$build" "$route"
pip_install --no-deps --requirement envs/robot.txt
pip_install --no-deps --editable .
if [ "$route" = venv ]; then
    missing=$("$prefix/bin/python" -m wscrl.data.scenes.libraries)
    # Not fatal: only the image experiments need these.
    [ -z "$missing" ] || install_packages "$missing" || true
    # Nor this: without a compiler, training on a CPU is only slower.
    command -v cc >/dev/null || install_packages gcc libc6-dev || true
fi
