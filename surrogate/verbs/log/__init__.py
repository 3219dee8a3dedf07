"""`log`: reading journals, and starting, stopping and deleting them."""
