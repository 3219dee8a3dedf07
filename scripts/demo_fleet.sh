# shellcheck shell=sh
# The fleet of `./demo.sh --serve`: stand-in agents and shells, one in each state that the page shows.
# shellcheck disable=SC2154 # demo.sh sets `demo` before it sources this.

hex() {
  printf %s "$1" | od -An -v -tx1 | tr -d ' \n'
}

quietly() {
  said=$(private surrogate "$@" 2>&1) || fail "surrogate $1 failed: $said"
}

# agent PROJECT NAME STEERING [PROMPT]. STEERING decides its first turn, as fake_agent.py explains.
agent() {
  mkdir -p "$demo/agents/$2"
  cat >"$demo/agents/$2/claude" <<END
#!/usr/bin/env python
import sys
sys.path.insert(0, "$demo")
sys.argv[1:1] = ["$demo/agents/$2/events.jsonl", "--steer", "$3"]
import fake_agent
fake_agent.main()
END
  chmod +x "$demo/agents/$2/claude"
  quietly new --host tmux --name "$2" --cwd "$demo/$1" --tag "team=$1" -- \
    "$demo/agents/$2/claude" ${4:+"$4"}
}

# shell PROJECT NAME SCRIPT: it runs the script from stdin under this name.
shell() {
  { echo '#!/bin/sh' && cat; } >"$demo/$1/$3"
  chmod +x "$demo/$1/$3"
  quietly new --host tmux --name "$2" --cwd "$demo/$1" -- env 'PS1=\W \$ ' bash --norc --noprofile
  quietly type "$2" "./$3"
}

start_agents() {
  agent shop api "MOCK:ASK=$(hex 'npm run migrate -- --to 0042_add_coupons')"
  agent shop tests MOCK:SLOW=86400
  agent shop docs "MOCK:SAY=$(hex 'The coupon page is written. It waits for the final field names.')"
  agent billing invoices MOCK:FAIL=529 'Round each tax line before the total'
  orders='surrogate type api "Add the coupons table, and migrate"
surrogate type tests "Cover expired and stacked coupons"
surrogate type --wait docs "Describe coupons for shop owners"
until surrogate read api | grep -q proceed; do sleep 0.2; done
surrogate type --queue --expires 7d api "Then add an index on coupons.code"'
  # shellcheck disable=SC2016 # The backticks are Markdown.
  plan='The work on coupons is split three ways, and all three have begun. I am waiting for their reports,
and will tell you if one of them gets stuck on something that only **you** can decide.

| Who | Task |
|---|---|
| api | The `coupons` table and its migration |
| tests | Expired and stacked coupons |
| docs | A page for shop owners |

I will merge once this passes:

```sh
npm test -- --grep coupon
```'
  agent shop lead "MOCK:RUN=$(hex "$orders") MOCK:SAY=$(hex "$plan")" 'Add coupons to the checkout'
}

start_shells() {
  shell shop server serve.sh <<'END'
while sleep 2; do
  printf '\033[2m%s\033[0m \033[32m200\033[0m GET /cart   \033[1m抹茶 🍵\033[0m × 2\n' "$(date +%T)"
  printf '\033[2m%s\033[0m \033[33m404\033[0m GET /coupon \033[36mWINTER\033[0m\n' "$(date +%T)"
done
END
  shell billing deploy deploy.sh <<'END'
echo 'Deploying billing 2.4.1. This is a demo, so any password will do.'
printf 'Vault password: ' && stty -echo && read -r password && stty echo
printf '\n\033[32mDeployed.\033[0m\n'
END
  shell billing cleanup cleanup.sh <<'END'
printf 'Remove 214 old exports? [y/N] ' && read -r answer && echo "You said: $answer"
END
  quietly new --host tmux --name build --cwd "$demo/billing" --wait -- \
    sh -c 'seq -f "compiling module %g" 900; echo built'
}

start_fleet() {
  mkdir -p "$demo/shop/.git" "$demo/billing/.git"
  start_agents
  start_shells
  quietly wait lead
  quietly pause docs
  quietly type --queue --expires 1s docs 'Use the final field names'
  # These two end as they should: nobody comes at once, and Ctrl-C is refused.
  private surrogate handoff deploy --reason 'The release needs the vault password' -t 0 >/dev/null 2>&1 || true
  private surrogate send server C-c >/dev/null 2>&1 || true
}

# The ordinary `serve` runs in a pane, as a person would run it. It checks its caller as always.
# print_link PANE_NAME ARGUMENT…
print_link() {
  pane=$1
  shift
  private tmux new-session -d -s "$pane" -x 200 -y 50 -c "$demo" \
    sh -c 'surrogate serve "$@"; echo "serve has ended"; exec sleep 5' sh "$@"
  for _ in $(seq 600); do
    shown=$(private tmux capture-pane -p -J -t "=$pane:")
    printf '%s\n' "$shown" | grep '^http.*#' && return
    case $shown in *"serve has ended"*) break ;; esac
    sleep 0.1
  done
  fail "serve printed no link: $shown"
}

serve_fleet() {
  echo "Starting stand-in agents and shells on a private tmux server. They call no model."
  start_fleet
  echo "Open this link. It works once, within 10 minutes."
  print_link page --port 0 "$@"
  if [ -t 0 ]; then
    echo "Enter prints another link, and Ctrl-C ends the demo."
    count=0
    while read -r _; do print_link "link-$((count += 1))" --link; done
  else
    echo "The demo runs until this process ($$) is ended."
    while private tmux has-session -t =page 2>/dev/null; do sleep 1; done
  fi
}
