"""Tables, figures and verdicts, from collected results."""
