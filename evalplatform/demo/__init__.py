"""`serve --demo`: sample data, stand-in models, and real evaluations of them."""
