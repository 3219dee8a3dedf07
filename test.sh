#!/bin/sh
# Installs what the tests need and runs them. Arguments go to pytest.
# `--all` adds soaks, installs, upgrades, fuzzing, the browser and the long tests.
set -eu
cd "$(dirname "$0")"
. scripts/prepare.sh

need_programs tmux zsh fish dash vim less git perl
found ps || install_packages procps
# The page's tests need a browser.
if ! found chromium && ! found google-chrome && [ ! -d '/Applications/Google Chrome.app' ]; then
  if found apt-get; then install_packages chromium fonts-dejavu-core; else install_packages chromium; fi
fi
case $* in *--all* | *tests/web*)
  need_node_packages
  if found apt-get && ! found firefox-esr; then install_packages firefox-esr; fi
  ;;
esac
# The tests of other machines start their own sshd. Debian's package would start one for all to reach.
if [ ! -x /usr/sbin/sshd ] || ! found ssh; then
  [ -x /usr/sbin/sshd ] || { as_root mkdir -p /etc/ssh && as_root touch /etc/ssh/sshd_not_to_be_run; }
  install_packages openssh-server
fi
# With this, that sshd has its own user, home and login shell.
if found apt-get && ! dpkg -s libnss-wrapper >/dev/null 2>&1; then install_packages libnss-wrapper; fi
need_venv test
# Without byte code, every worker would compile all the tests again.
unset PYTHONDONTWRITEBYTECODE
# Most tests wait on a terminal for much of their time, so each core can serve several. They are
# handed out one by one, so that no worker is left with a long queue at the end.
cores=$(python -c 'import os; print(os.cpu_count())')
exec pytest -n $((cores < 5 ? cores * 3 : 12)) --maxschedchunk 1 "$@"
