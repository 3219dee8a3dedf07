#!/bin/sh
# Runs the tests on real coding agents, against a mock model. Linux, as root.
# usage: tests/agents/run.sh [--newest] [pytest arguments]
# It installs private copies into SURROGATE_TEST_AGENTS (default: .agents) and uses no others.
# With --newest it first brings each copy to its newest release.
set -eu
cd "$(dirname "$0")/../.."
SURROGATE_TEST_AGENTS=${SURROGATE_TEST_AGENTS:-$PWD/.agents}
export SURROGATE_TEST_AGENTS
newest=
if [ "${1:-}" = --newest ]; then
  newest=yes
  shift
fi

if [ ! -e "$SURROGATE_TEST_AGENTS/node" ] && command -v micromamba > /dev/null; then
  micromamba create -qy -p "$SURROGATE_TEST_AGENTS/node" -c conda-forge nodejs
fi
from_npm() {
  copy=$SURROGATE_TEST_AGENTS/$1
  if [ -n "$newest" ] || [ ! -e "$copy/node_modules/.bin/$1" ]; then
    PATH=$SURROGATE_TEST_AGENTS/node/bin:$PATH npm install --prefix "$copy" "$2@latest"
  fi
  echo "$2 $(sed -n 's/^[[:space:]]*"version": "\(.*\)",$/\1/p' "$copy/node_modules/$2/package.json")"
}
from_pypi() {
  copy=$SURROGATE_TEST_AGENTS/$1
  [ -e "$copy" ] || micromamba create -qy -p "$copy" -c conda-forge python=3.12 pip
  if [ -n "$newest" ] || [ ! -e "$copy/bin/$1" ]; then
    "$copy/bin/python" -m pip install --quiet --upgrade "$2"
  fi
  echo "$2 $("$copy/bin/python" -m pip show "$2" | sed -n 's/^Version: //p')"
}
from_npm claude @anthropic-ai/claude-code
from_npm codex @openai/codex
from_npm pi @earendil-works/pi-coding-agent
from_npm gemini @google/gemini-cli
from_npm opencode opencode-ai
from_pypi aider aider-chat
from_pypi vibe mistral-vibe

exec ./test.sh -m agents -n 1 tests/agents "$@"
