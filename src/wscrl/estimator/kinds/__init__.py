"""What differs between kinds of data: how each is prepared, counted, fitted and checked."""
