#!/bin/sh
. "$(dirname "$0")/common.sh"
mkdir -p "$home/.vibe"
cat > "$home/.vibe/config.toml" <<END
active_model = "mock"
enable_telemetry = false
enable_update_checks = false
[[providers]]
name = "mock"
api_base = "$url/v1"
api_key_env_var = "MOCK_KEY"
[[models]]
name = "mock-model"
provider = "mock"
alias = "mock"
END
launch MOCK_KEY="$key" "$prefix/bin/vibe" "$@"
