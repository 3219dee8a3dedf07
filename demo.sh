#!/bin/sh
# Installs what surrogate needs and shows a real round trip, away from your own sessions.
# With --serve it shows the page instead, and passes any further arguments to `surrogate serve`.
set -eu
cd "$(dirname "$0")"
. scripts/prepare.sh

case ${1-} in
  '') mode=run ;;
  --serve) mode=serve && shift ;;
  *) echo "usage: ./demo.sh [--serve [ARGUMENT…]]" >&2 && exit 2 ;;
esac
need_programs tmux
[ "$mode" = run ] || need_programs git
need_venv "$mode"

demo=$(mktemp -d /tmp/surrogate-demo.XXXXXX) # short, since a socket's path has a length limit
mkdir "$demo/zmx"

private() {
  env -i PATH="$PATH" LANG="${LANG:-C.UTF-8}" HOME="$demo" TMUX_TMPDIR="$demo" \
    ZMX_DIR="$demo/zmx" SURROGATE_AUDIT_FILE="$demo/audit.jsonl" "$@"
}

clean_up() {
  socket=$demo/tmux-$(id -u)/default
  [ ! -S "$socket" ] || tmux -S "$socket" kill-server || true
  if found zmx; then # The page may have started sessions there.
    for name in $(private zmx list --short 2>/dev/null); do private zmx kill "$name" || true; done
  fi >/dev/null 2>&1
  # The stand-ins tidy up at the same moment.
  rm -rf "$demo" 2>/dev/null || { sleep 1 && rm -rf "$demo"; }
}
trap clean_up EXIT
trap 'exit 130' HUP INT TERM

# step EXIT_CODE CAPTION ARGUMENT…
step() {
  expected=$1
  printf '\n# %s\n$ surrogate' "$2"
  shift 2
  for word; do
    case $word in *" "*) printf ' "%s"' "$word" ;; *) printf ' %s' "$word" ;; esac
  done
  echo
  status=0
  private surrogate "$@" 2>&1 || status=$?
  [ "$status" = "$expected" ] || fail "that step exited with $status, not $expected"
}

if [ "$mode" = serve ]; then
  . scripts/demo_fleet.sh
  cp tests/support/fake_agent.py tests/support/questioning_agent.py tests/support/night.py "$demo"
  cd "$demo"
  serve_fleet "$@"
  exit
fi

cp tests/support/fake_agent.py "$demo/claude"
cd "$demo"
echo "This runs on a private tmux server, with a temporary home and log."
echo "The agent is a stand-in for Claude Code (tests/support/fake_agent.py) and calls no model."

step 0 "Start the agent." new --host tmux --name reviewer -- python claude events.jsonl
step 0 "Send it a message, and wait for the reply." \
  type --message --wait reviewer "please review my patch"
step 0 "It arrived once, labelled with its sender." read reviewer --conversation
step 4 "Ctrl-C is refused." send reviewer C-c
step 0 "Both are on record." audit
step 0 "The log is intact. An action that typed has two records: before and after." audit verify
