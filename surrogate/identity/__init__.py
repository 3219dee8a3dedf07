"""Works out who is calling, and with what rights."""
