#!/bin/sh
. "$(dirname "$0")/common.sh"
mkdir -p "$home/.gemini"
# These join any settings that are there, such as the hooks that `surrogate setup` wrote.
python3 - "$home/.gemini/settings.json" <<'END'
import json, pathlib, sys
file = pathlib.Path(sys.argv[1])
found = file.read_text() if file.exists() else "{}"  # If it has all of them, it may have comments.
needed = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
}
if missing := {key: value for key, value in needed.items() if f'"{key}"' not in found}:
    file.write_text(json.dumps(json.loads(found) | missing, indent=2))
END
[ -n "${FRESH:-}" ] || echo "{\"$PWD\": \"TRUST_FOLDER\"}" > "$home/.gemini/trustedFolders.json"
launch GEMINI_API_KEY="$key" GOOGLE_GEMINI_BASE_URL="$url" "$bin/gemini" --model gemini-2.5-pro "$@"
