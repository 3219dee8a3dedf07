"""`auto-prune`: a sweep that systemd, launchd or cron runs again and again."""
