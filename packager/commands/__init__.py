"""One module for each command. Each fills in an `Outcome`, prints nothing, and imports no other command."""
