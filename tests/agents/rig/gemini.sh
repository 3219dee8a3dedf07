#!/bin/sh
. "$(dirname "$0")/common.sh"
mkdir -p "$home/.gemini"
cat > "$home/.gemini/settings.json" <<END
{"security": {"auth": {"selectedType": "gemini-api-key"}},
 "general": {"enableAutoUpdate": false},
 "privacy": {"usageStatisticsEnabled": false}}
END
[ -n "${FRESH:-}" ] || echo "{\"$PWD\": \"TRUST_FOLDER\"}" > "$home/.gemini/trustedFolders.json"
launch GEMINI_API_KEY="$key" GOOGLE_GEMINI_BASE_URL="$url" "$bin/gemini" --model gemini-2.5-pro "$@"
