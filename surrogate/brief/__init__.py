"""`brief`: a language model's short account of each session."""
