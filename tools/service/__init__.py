"""`overdub serve`: an HTTP interface to the library, and its web page. See docs/service.md."""
