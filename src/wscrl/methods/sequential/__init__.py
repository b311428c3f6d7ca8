"""Methods for time series, with or without actions."""
