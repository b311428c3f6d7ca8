"""Time series, with or without actions."""
