"""What is known of each agent, in one folder each. parts.py says what a folder holds."""
