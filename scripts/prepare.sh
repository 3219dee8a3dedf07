# shellcheck shell=sh
# What install.sh, demo.sh and test.sh share. Source it from the root of the checkout.

fail() {
  echo "surrogate: error: $*" >&2
  exit 1
}

found() {
  command -v "$1" >/dev/null
}

# Prints the first Python that is new enough and can make a venv, which Debian's cannot by itself.
find_python() {
  usable='import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
  for candidate in python3 python3.14 python3.13 python3.12 python3.11; do
    if "$candidate" -c "$usable" 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

fail_without_python() {
  fail "Python 3.11 or later is needed, with its venv module (on Debian: python3-venv)"
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  echo "Installing $*" >&2
  if found apt-get; then
    # One unreachable source fails the update, although the others may have all that is needed.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
  elif found dnf; then
    as_root dnf install -y -q "$@"
  elif found brew; then
    brew install "$@"
  else
    false
  fi >&2 || fail "could not install $*; install that and run this again"
}

# Installs those of the programs that are missing. Each has a package of its own name.
need_programs() {
  for program; do
    shift
    found "$program" || set -- "$@" "$program"
  done
  [ $# = 0 ] || install_packages "$@"
}

need_python() {
  python=$(find_python) && return
  if found apt-get; then install_packages python3 python3-venv; else install_packages python3; fi
  python=$(find_python) || fail_without_python
}

# Installs ESLint and axe-core into .ci/node_modules, unless they are there already.
need_node_packages() {
  [ "$(cat .ci/node_modules/ready 2>/dev/null)" != "$(cksum <.ci/package-lock.json)" ] || return 0
  found npm || install_packages npm
  npm ci --prefix .ci --silent --ignore-scripts --no-audit
  cksum <.ci/package-lock.json >.ci/node_modules/ready
}

# Makes .venv, with the checkout installed in place, and puts it on PATH.
# `need_venv run` has what surrogate needs, `serve` adds the page, and `test` has the lock file.
need_venv() {
  if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
    need_python
    "$python" -m venv --clear .venv
  fi
  inputs=$({ pwd && cat pyproject.toml requirements-dev.txt; } | cksum)
  if [ "$(cat ".venv/ready-to-$1" 2>/dev/null)" != "$inputs" ]; then
    echo "Installing Python packages into .venv" >&2
    if [ "$1" = test ]; then use=--requirement; else use=--constraint; fi
    if [ "$1" = serve ]; then project='.[web,prices]'; else project=.; fi
    .venv/bin/python -m pip install --quiet --disable-pip-version-check \
      "$use" requirements-dev.txt --editable "$project" >&2
    echo "$inputs" >".venv/ready-to-$1"
  fi
  PATH=$PWD/.venv/bin:$PATH
}
