"""One replay from start to report: the search, the verdict, and what is kept."""
