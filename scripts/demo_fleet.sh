# shellcheck shell=sh
# The fleet of `./demo.sh --serve`: stand-in agents and shells, one in each state that the page shows.
# Their night is made up.
# shellcheck disable=SC2154 # demo.sh sets `demo` before it sources this.

hex() {
  printf %s "$1" | od -An -v -tx1 | tr -d ' \n'
}

quietly() {
  said=$(private surrogate "$@" 2>&1) || fail "surrogate $1 failed: $said"
}

# calling TOOL ARGUMENTS_AS_JSON: the steering for a turn that asks about this call.
calling() {
  echo "MOCK:TOOL=x MOCK:CALL=$(hex "[\"$1\", $2]")"
}

# agent PROJECT NAME [OPTION_OF_NEW…]. It takes one turn, so that it has a transcript.
agent() {
  project=$1 name=$2
  shift 2
  mkdir -p "$demo/agents/$name"
  cat >"$demo/agents/$name/claude" <<END
#!/usr/bin/env python
import sys
sys.path.insert(0, "$demo")
sys.argv[1:1] = ["$demo/agents/$name/events.jsonl", "--hook", "$hook", "--steered-by", "$demo/agents/$name/next"]
import questioning_agent
questioning_agent.main()
END
  chmod +x "$demo/agents/$name/claude"
  quietly new --host tmux --name "$name" --cwd "$demo/$project" --tag "team=$project" "$@" -- \
    "$demo/agents/$name/claude"
  steer "$name" "MOCK:SAY=$(hex 'Nothing is left of my last task.')"
  quietly type --wait "$name" 'Where do you stand?'
}

# steer NAME STEERING decides that agent's next turn, as fake_agent.py explains.
steer() {
  printf %s "$2" >"$demo/agents/$1/next"
}

# night NAME HOURS FOLDER TASK…: made-up turns over so many last hours, and three commits.
night() {
  name=$1 hours=$2 folder=$3
  shift 3
  python "$demo/night.py" "$demo" "$name" "$hours" "$@"
  commit "$folder" "$1" $((hours - 1))
  commit "$folder" "$2" $((hours / 2))
  commit "$folder" "$3" 1
}

# commit FOLDER SUBJECT HOURS_AGO
commit() {
  at="@$(($(date +%s) - $3 * 3600)) +0000"
  private GIT_AUTHOR_DATE="$at" GIT_COMMITTER_DATE="$at" git -C "$demo/$1" -c user.name=demo \
    -c user.email=demo@example.com commit -q --allow-empty -m "$2"
}

# shell PROJECT NAME SCRIPT: it runs the script from stdin under this name.
shell() {
  { echo '#!/bin/sh' && cat; } >"$demo/$1/$3"
  chmod +x "$demo/$1/$3"
  quietly new --host tmux --name "$2" --cwd "$demo/$1" -- env 'PS1=\W \$ ' bash --norc --noprofile
  quietly type "$2" "./$3"
}

# This one goes with its tmux server, in the middle of a turn.
lose_an_agent() {
  agent billing ledger
  night ledger 6 billing 'List the ledger tables' 'Add a currency column' 'Backfill it' \
    'Check the totals' 'Convert old entries'
  steer ledger MOCK:SLOW=86400
  quietly type ledger 'Reconcile December'
  private tmux kill-server
  until private surrogate who --lost 2>/dev/null | grep -q ledger; do sleep 0.2; done
}

start_agents() {
  agent shop lead --retry
  for name in api tests docs; do
    agent shop "$name" --worktree "coupons-$name" --owner lead --no-reports
  done
  agent billing invoices
  agent billing refunds
  agent billing exports
  night lead 9 shop 'Plan the cart' 'Review the totals' 'Merge the cart' 'Plan the tax' \
    'Review the rates' 'Merge the tax'
  night api 8 shop.worktrees/coupons-api 'Add the cart table' 'Add its routes' 'Sum the lines' \
    'Round the total' 'Add tax rates' 'Apply them' 'Cache the rates' 'Cache the rates again' \
    'Page the orders' 'Index the orders'
  night tests 8 shop.worktrees/coupons-tests 'Cover the cart' 'Cover an empty cart' \
    'Cover rounding' 'Cover the rates' 'Mend a slow test' 'Cover paging' 'Cover the cache' \
    'Cover the index'
  steer api "MOCK:ASK=$(hex 'npm run migrate -- --to 0042_add_coupons')"
  steer tests "MOCK:SLOW=86400"
  steer docs "MOCK:SAY=$(hex 'The coupon page is written. It waits for the final field names.')"
  steer invoices MOCK:FAIL=529
  steer refunds "$(calling AskUserQuestion '{"questions": [{"header": "Refunds",
    "question": "Which refunds need an approval?", "multiSelect": true, "options": [
    {"label": "Large", "description": "Over 500 euros"},
    {"label": "Late", "description": "After 30 days"},
    {"label": "Partial", "description": "A part of an order"}]}]}')"
  steer exports "$(calling ExitPlanMode '{"plan": "# Export to CSV\n\n1. Stream the rows, **a month at a time**\n2. Quote each field\n3. Keep a file for 30 days"}')"
  quietly type invoices 'Round each tax line before the total'
  quietly type refunds 'Add a limit on refunds'
  quietly type exports 'Plan the export of invoices'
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
  steer lead "MOCK:RUN=$(hex "$orders") MOCK:SAY=$(hex "$plan")"
  quietly type lead 'Add coupons to the checkout'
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
  for project in shop billing; do
    private git init -q -b main "$demo/$project"
    commit "$project" 'Begin' 20
  done
  quietly setup claude
  hook=$(find "$demo/.claude" -type f -name surrogate-hook)
  lose_an_agent
  start_agents
  start_shells
  quietly wait lead
  # A grant is given only at a shell's prompt.
  private tmux new-session -d -s grant bash --norc --noprofile
  private tmux send-keys -t =grant: \
    'surrogate grant --tag team=shop --for 8h --command "npm test" --edits; exit' Enter
  while private tmux has-session -t =grant 2>/dev/null; do sleep 0.2; done
  private surrogate grant | grep -q 'npm test' || fail 'the grant was not given'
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
  echo "Starting stand-in agents and shells on a private tmux server. They call no model,"
  echo "and their night is made up."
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
