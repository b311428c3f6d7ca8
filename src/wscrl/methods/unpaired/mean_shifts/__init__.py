"""Mean shifts: a linear method for environments of real measurements."""
