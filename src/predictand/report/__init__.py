"""Text, HTML and plots, drawn from plain tables."""
