"""Makes a recording that holds stand-ins in the place of secrets."""
