"""One module for each command. Each has `add_arguments` and `main`, and imports little."""
