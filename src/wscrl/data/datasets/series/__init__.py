"""Time series with actions: the data of `sequences`, and the logs of `trust`."""
