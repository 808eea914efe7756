# shellcheck shell=bash
# Sourced by the tools: makes the Python environment that they run in.

CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if ((EUID == 0)); then
    LAB_HOME=${LAB_HOME:-/var/cache/k8s-containerized-lab}
else
    LAB_HOME=${LAB_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/k8s-containerized-lab}
fi
LAB_HOME=$(realpath -m "$LAB_HOME")
export LAB_HOME
VENV=$LAB_HOME/venv

refuse() {
    echo "$*" >&2
    exit 1
}

need_root() {
    ((EUID == 0)) ||
        refuse "The lab makes namespaces, mounts and cgroups, so it needs root: sudo $0 $*"
}

# Each list of requirements is installed again only when it has changed.
need_requirements() {
    local stamp=$VENV/installed-${1//\//-}
    cmp -s "$CHECKOUT/$1" "$stamp" && return
    mkdir -p "$LAB_HOME"
    chmod 700 "$LAB_HOME"
    (
        flock 9
        [[ -x $VENV/bin/uv ]] || make_venv
        echo "Installing the Python packages of $1 into $VENV" >&2
        "$VENV/bin/uv" pip install --quiet --compile-bytecode --python "$VENV" \
            --cache-dir "$LAB_HOME/downloads/uv" -r "$CHECKOUT/$1"
        cp "$CHECKOUT/$1" "$stamp"
    ) 9>"$LAB_HOME/venv.lock"
}

make_venv() {
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        refuse "Magnum 23 needs python3 to be Python 3.11 or later."
    if ! python3 -c 'import ensurepip' 2>/dev/null; then
        { apt-get update -qq && apt-get install -qq python3-venv; } >&2 ||
            refuse "Install Python's venv module (python3-venv on Debian and Ubuntu)."
    fi
    python3 -m venv --clear "$VENV"
    "$VENV/bin/pip" install --quiet --no-cache-dir uv
}

# Runs a module of lab/ from any directory. The checkout goes on sys.path and
# not in PYTHONPATH, or Magnum would import the driver from there and not as installed.
# shellcheck disable=SC2034
LAB_PYTHON=("$VENV/bin/python" -I "$CHECKOUT/lab/run.py")
