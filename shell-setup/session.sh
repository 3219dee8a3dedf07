#!/bin/sh
# Starts a program in a zmx or tmux session of its own. The snippet of each shell calls this.
# Variables start with sg_, so that none overwrites one that the caller exported.
#
#   wanted PROGRAM     succeeds if PROGRAM should get a session
#   in-zmx             succeeds if zmx is among the parent processes
#   run PROGRAM ARG…   runs it in a session, and passes on its last output and its status
#   shell SHELL ARG…   runs it in a session; fails only if that did not start

# Sets sg_parent and sg_name. /proc spares a process for each step, which a shell's start feels.
look_at() {
  if [ -r "/proc/$1/status" ]; then
    while read -r sg_field sg_parent && [ "$sg_field" != PPid: ]; do
      [ "$sg_field" != Name: ] || sg_name=$sg_parent
    done <"/proc/$1/status"
  else
    read -r sg_parent sg_name <<EOF
$(ps -o ppid= -o comm= -p "$1" 2>/dev/null)
EOF
    sg_name=${sg_name##*/}
  fi
  [ -n "$sg_parent" ]
}

has_ancestor() {
  sg_parent=$PPID
  while [ "$sg_parent" -gt 0 ] && look_at "$sg_parent"; do
    for sg_host; do
      case $sg_name in *"$sg_host"*) return 0 ;; esac
    done
    [ "$sg_parent" -gt 1 ] || break
  done
  return 1
}

found() {
  command -v "$1" >/dev/null
}

in_foreground() {
  # shellcheck disable=SC2046  # two numbers
  set -- $(ps -o pgid= -o tpgid= -p $$ 2>/dev/null)
  [ "${1-}" = "${2-}" ]
}

wanted() {
  [ -t 0 ] && [ -t 1 ] && [ -t 2 ] && [ "${TERM:-dumb}" != dumb ] || return
  # If the parents cannot be seen, every new shell would start yet another.
  look_at $$ && ! has_ancestor zmx tmux || return
  found "$1" && { found zmx || found tmux; } && in_foreground
}

quoted() {
  for sg_word; do
    printf '%s\n' "$sg_word" | LC_ALL=C sed "s/'/'\\\\''/g; 1s/^/'/; \$s/\$/' \\\\/"
  done
  echo
}

# A tmux server that already runs has an environment of its own, and its command line alters `;`
# and holds only 16 KB. So folder, environment and arguments travel in a private file.
start_file() (
  quoted cd "$PWD"
  [ "$sg_host" = zmx ] || unset TERM TERM_PROGRAM TERM_PROGRAM_VERSION
  export -p
  # shellcheck disable=SC2016
  echo 'rm "$0" || exit'
  quoted exec "$@"
)

# The first step in the session. Of the host's environment only what describes the terminal stays.
enter() {
  if [ "$1" = zmx ]; then
    exec env -i "ZMX_SESSION=$ZMX_SESSION" /bin/sh "$2"
  fi
  exec env -i "TERM=$TERM" "TMUX=$TMUX" "TMUX_PANE=$TMUX_PANE" TERM_PROGRAM=tmux /bin/sh "$2"
}

is_agent() {
  grep -qxF -e "${1##*/}" "${0%/*}/agents" 2>/dev/null
}

# The program starts only once its journal has.
journal() {
  [ "${SURROGATE_JOURNAL-}" != off ] && found surrogate || return 0
  if [ -n "${TMUX-}" ]; then set -- "tmux:$TMUX_PANE"; else set -- "zmx:$ZMX_SESSION"; fi
  surrogate log --start "$1" </dev/null >/dev/null 2>&1 || :
}

journaled() {
  journal "$1"
  exec "$@"
}

# Has the agent's command recorded for `restart`. That waits until the agent is past its start, so
# it slows none, and a quick command never needs it. verbs/block_agents.py reads hold's arguments.
note_agent() (
  { sleep 1 && kill -0 $$ && exec surrogate shell-setup --note $$; } </dev/null >/dev/null 2>&1 &
)

# Tells surrogate that a recorded agent has exited, and which conversation it named as it did.
note_exit() {
  case ${XDG_STATE_HOME-} in /*) sg_state=$XDG_STATE_HOME ;; *) sg_state=$HOME/.local/state ;; esac
  sg_file=$sg_state/surrogate/sessions/block-${sg_session##*-}-$$.exit
  [ -e "$sg_file" ] || return 0
  # A shutdown may signal the agent first. Then it was lost, and this shell goes too in a moment.
  case $sg_status in 129 | 137 | 143) sleep 2 ;; esac
  [ -t 0 ] && echo "$sg_status" >"$sg_file" || return 0
  last_output | grep . | tail -n 8 | grep -E 'resume|session|-s ' |
    grep -Eo '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|ses_[A-Za-z0-9]+' >>"$sg_file"
} 2>/dev/null

last_output() {
  if [ -n "${TMUX-}" ]; then # tmux 3.2 pads the lines
    tmux -u capture-pane -p -J -S - -t "$TMUX_PANE" | LC_ALL=C sed 's/ *$//'
  else
    zmx history "$sg_session"
  fi
}

# Both hosts wipe the screen when a session ends, and neither reports the program's status.
hold() {
  sg_folder=$1 sg_session=$2
  shift 2
  trap : INT QUIT
  if is_agent "$1"; then note_agent & else journal "$1"; fi # an agent has a transcript
  (exec "$@")
  sg_status=$?
  note_exit
  [ -d "$sg_folder" ] || return # the person has detached
  last_output | cat >"$sg_folder/output" # some zmx builds write wrongly to a file
  echo "$sg_status" >"$sg_folder/status"
}

prepare() {
  unset ZMX_SESSION TMUX TMUX_PANE # leaked, since no host is among the parents
  if found zmx; then sg_host=zmx; else sg_host=tmux; fi
  sg_folder=$(mktemp -d "${TMPDIR:-/tmp}/surrogate.XXXXXX") || return
  trap 'rm -rf "$sg_folder"' EXIT
  trap 'exit 129' HUP INT TERM
  sg_session=$(printf %.20s "${1##*/}" | LC_ALL=C tr -c 'A-Za-z0-9_' _)-${sg_folder##*.}
}

# A server that starts now hands its variables to every later pane, so it gets only a login's.
# Otherwise the key in `API_KEY=… claude` would stay there. hosts/tmux/creation.py does the same.
private_tmux() (
  tmux list-sessions >/dev/null 2>&1 && exec tmux "$@"
  for sg_variable in $(env | LC_ALL=C sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do
    case $sg_variable in
      HOME | USER | LOGNAME | SHELL | PATH | TMPDIR | TZ | LANG | LANGUAGE | LC_* | LOCALE_ARCHIVE) ;;
      LD_LIBRARY_PATH | TERM | TERMINFO | TERMINFO_DIRS | COLORTERM | EDITOR | VISUAL) ;;
      DISPLAY | WAYLAND_DISPLAY | XAUTHORITY | SSH_AUTH_SOCK) ;;
      DBUS_SESSION_BUS_ADDRESS | XDG_CONFIG_HOME | XDG_STATE_HOME | XDG_RUNTIME_DIR) ;;
      TMUX_TMPDIR | ZMX_DIR | SURROGATE_AUDIT_FILE) ;;
      *) command unset "$sg_variable" 2>/dev/null ;;
    esac
  done
  exec tmux "$@"
)

attach() {
  start_file "$@" >"$sg_folder/start" || return
  set -- /bin/sh "$0" enter "$sg_host" "$sg_folder/start"
  if [ "$sg_host" = zmx ]; then
    zmx attach "$sg_session" "$@"
  else # sweeps take only the tmux sessions that have this option
    private_tmux new-session -s "$sg_session" "$@" \; set-option -t "=$sg_session:" @surrogate 1
  fi
  # Whoever removes the file runs the program, so it never runs twice.
  ! rm "$sg_folder/start" 2>/dev/null
}

warn() {
  echo "surrogate: warning: $sg_host did not start a session, so $1 runs without one" >&2
}

run() {
  if ! { prepare "$1" && attach /bin/sh "$0" hold "$sg_folder" "$sg_session" "$@"; }; then
    warn "$1"
    rm -rf "$sg_folder"
    exec "$@"
  fi
  [ -s "$sg_folder/status" ] || return 0 # it still runs, detached
  [ "$sg_host" = tmux ] || printf '\033[H\033[2J' # zmx 0.4 leaves the same text on the screen
  sg_output=$(cat "$sg_folder/output")
  [ -z "$sg_output" ] || printf '%s\n' "$sg_output"
  return "$(cat "$sg_folder/status")"
}

shell() {
  prepare "$1" && attach /bin/sh "$0" journaled "$@" && return
  warn "$1"
  return 1
}

case ${1-} in
  in-zmx) has_ancestor zmx ;;
  wanted | run | shell | enter | hold | journaled) "$@" ;;
  *) exit 2 ;;
esac
