"""The page in Chromium, at the size of a phone and of a wide screen."""
