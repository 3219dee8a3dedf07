"""One module for each verb, or family of verbs, that is about one session."""
