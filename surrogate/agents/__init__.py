"""What is known of each agent, in one folder each. interface.py says what a folder holds."""
