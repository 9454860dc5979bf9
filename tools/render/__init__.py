"""Shows results on a terminal, or as JSON or JUnit XML."""
