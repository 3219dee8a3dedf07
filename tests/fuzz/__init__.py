"""Seeded fuzzing of what surrogate parses. SURROGATE_TEST_FUZZ=N does N times as much."""
