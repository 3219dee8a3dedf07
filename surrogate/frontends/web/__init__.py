"""The page of `serve`. Its files for the browser are in static/, and need no build."""
