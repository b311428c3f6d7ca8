"""The results folder: its layout, records and shards."""
