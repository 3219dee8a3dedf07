"""The Client, which every front end calls. Users import it from `surrogate` itself."""
