"""All that reads what earlier releases stored. Each function gives the present form."""
