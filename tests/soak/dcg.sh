#!/bin/sh
# A stand-in for DCG. It denies text that holds MOCK:DENY, and is instant unless a fault holds it.
[ "$1 $2 $3 $#" = "--robot test -- 4" ] || exit 2
[ -z "$DCG_QUIET" ] || exit 0

hold="$TEST_WORLD/$SURROGATE_WORK_ID.hold"
if [ -e "$hold" ]; then
    : >"$hold.reached"
    while [ -e "$hold" ]; do sleep 0.05; done
fi

case $4 in
-h | --help | -V | --version) exit 0 ;;
*[\"\\[:cntrl:]]*) text=$(python3 -c 'import json, sys; print(json.dumps(sys.argv[1]))' "$4") ;;
*) text="\"$4\"" ;;
esac

printf '{\n  "command": %s,\n' "$text"
case $4 in
*MOCK:DENY*)
    printf '  "decision": "deny",\n  "rule_id": "soak:deny",\n'
    printf '  "reason": "it asks to be denied",\n  "severity": "high"\n}\n'
    exit 1
    ;;
esac
printf '  "decision": "allow"\n}\n'
