#!/bin/sh
# Installs this copy of surrogate for the present user. A failure leaves the working one as it is.
# hooks/post-commit runs it from an export of HEAD, as `install.sh --head-of CHECKOUT`.
set -eu
umask go-w # Whoever could write the installed code could type into every session.
cd "$(dirname "$0")"
. scripts/prepare.sh

case $#:${1-} in
  0:) checkout=$PWD from_hook=false ;;
  2:--head-of) checkout=$2 from_hook=true ;;
  *)
    echo "usage: ./install.sh (it takes no arguments; see docs/setup.md)" >&2
    exit 2
    ;;
esac
case ${XDG_DATA_HOME-} in
  /*) data=$XDG_DATA_HOME/surrogate ;;
  *) data=$HOME/.local/share/surrogate ;;
esac
bin=$HOME/.local/bin
venv=$data/venv # a link to the build in use, so that paths through it outlast a reinstall
commands="surrogate surrogate-brief surrogate-doctor surrogate-shell-setup"
mark="# Written by surrogate's install.sh."

fill_build() {
  if $from_hook && "$venv/bin/python" -c '' 2>/dev/null; then
    link=$(readlink "$venv") # Release 250e42e could point it at a folder inside the build.
    cp -pPR "$data/${link%/handover}/." "$build" # A commit need not wait for the dependencies.
    rm -rf "$build/handover" "$build/commit"
  else
    python=$(find_python) || fail_without_python
    "$python" -m venv "$build"
  fi
  "$build/bin/python" -I -m pip install --quiet --disable-pip-version-check '.[mcp,prices,watch,web]'
  # pip compiles too, but passes over a file that does not compile.
  "$build/bin/python" -I -m compileall -q "$build"/lib/python*/site-packages/surrogate
  "$build/bin/python" -I "$build/bin/surrogate" --help >/dev/null
  # For surrogate-doctor: where this came from, and which commit if it is exactly one.
  printf %s "$checkout" >"$build/checkout"
  if $from_hook; then git -C "$checkout" rev-parse HEAD; fi >"$build/commit"
}

quoted() {
  printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"
}

# Whether a command line has this text, or may have. A journal's writer (-ISc) imports nothing late.
is_running() {
  ! running=$(ps -A -ww -o args=) || printf '%s\n' "$running" | grep -v ' -ISc ' | grep -qF -- "$1"
}

switch_to_build() {
  ln -s "${build##*/}" "$build/link"
  "$build/bin/python" -I -c 'import os, sys; os.replace(*sys.argv[1:])' "$build/link" "$venv"
  trap - EXIT
}

# A server goes on importing from the build that it started in. A later install removes that.
remove_unused_builds() {
  for old in "$data"/build.??????; do
    [ "$old" != "$build" ] || continue
    # With no commit file, it is still being filled.
    if [ -e "$old/commit" ] && ! is_running "/${old##*/}/"; then rm -rf "$old"; fi
  done
}

# Moves a file that this script did not write to the first free name of FILE.SUFFIX.1, .2, …
set_aside() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  ! grep -qsxF "$mark" "$1" || return 0
  number=1
  while [ -e "$1.$2.$number" ] || [ -L "$1.$2.$number" ]; do number=$((number + 1)); done
  mv "$1" "$1.$2.$number"
  echo "Kept the earlier $1 as ${1##*/}.$2.$number"
}

# write_script FILE SUFFIX, with the body on stdin
write_script() {
  { printf '#!/bin/sh\n%s\n' "$mark" && cat; } >"$1.new.$$"
  chmod 755 "$1.new.$$"
  set_aside "$1" "$2"
  mv -f "$1.new.$$" "$1"
}

# Python ignores this -X option. It shows the build to `ps`, where macOS hides the interpreter's path.
write_commands() {
  python="$(quoted "$build/bin/python") -I -X build=/${build##*/}/"
  for name in $commands; do
    printf 'exec %s %s "$@"\n' "$python" "$(quoted "$venv/bin/$name")" |
      write_script "$bin/$name" backup
  done
}

# The copies that surrogate-shell-setup made. Running sessions still read the old files.
refresh_snippets() {
  for name in session.sh surrogate.sh surrogate.fish; do
    cp "shell-setup/$name" "$data/shell/$name.new.$$"
    mv -f "$data/shell/$name.new.$$" "$data/shell/$name"
  done
}

wire_hook() {
  if git config core.hooksPath >/dev/null; then # other repositories may share that folder
    echo "core.hooksPath is set, so no hook was added. Yours can call hooks/post-commit."
    return
  fi
  hooks=$(git rev-parse --git-path hooks)
  mkdir -p "$hooks"
  if [ -L "$hooks/post-commit" ] && cmp -s "$hooks/post-commit" hooks/post-commit; then
    rm "$hooks/post-commit" # kept, it would run twice
  fi
  write_script "$hooks/post-commit" kept <<'EOF'
for kept in "$0".kept.*; do
  [ ! -x "$kept" ] || "$kept" "$@"
done
[ ! -f hooks/post-commit ] || exec sh hooks/post-commit
EOF
  echo "Added $hooks/post-commit: each commit on main reinstalls."
}

advise() {
  case :$PATH: in
    *":$bin:"* | *":$bin/:"*) ;;
    *) echo "Add $bin to your PATH." ;;
  esac
  if ! found tmux && ! found zmx; then
    echo "Install tmux 3.2 or later: sudo apt install tmux, sudo dnf install tmux" \
      "or brew install tmux."
  fi
  echo "Next: surrogate setup claude (or codex, pi, gemini, opencode), then surrogate doctor."
  echo "To start each agent in a session of its own: surrogate shell-setup --install"
}

mkdir -p "$data" "$bin"
build=$(mktemp -d "$data/build.XXXXXX")
trap 'rm -rf "$build"; echo "surrogate: error: the install failed; nothing was replaced" >&2' EXIT
trap 'exit 130' HUP INT TERM
echo "Installing surrogate into $data"
fill_build
switch_to_build
write_commands
remove_unused_builds
[ ! -d "$data/shell" ] || refresh_snippets
echo "Installed $("$bin/surrogate" --version) in $bin"
if ! $from_hook; then
  if [ -e .git ] && found git; then wire_hook; fi
  advise
fi
