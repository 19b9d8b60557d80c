"""The product, one app a subject."""
