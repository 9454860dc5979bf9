"""Long lists, stored so that any page can be read at once."""
