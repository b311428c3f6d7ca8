"""Tables, figures and the comparison with published values."""
