"""Text similarity as plain functions."""
