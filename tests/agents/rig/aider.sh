#!/bin/sh
. "$(dirname "$0")/common.sh"
launch OPENAI_API_KEY="$key" OPENAI_API_BASE="$url/v1" LITELLM_LOCAL_MODEL_COST_MAP=True "$prefix/bin/aider" \
  --model openai/mock-model --no-git --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings "$@"
