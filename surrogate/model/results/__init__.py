"""What each verb gives back. Text and JSON are both made from these."""
