"""What is known of each agent, in one folder each. A folder with a profile.toml is an agent."""
