"""What several applications' scenarios use. It defines none of its own."""
