"""The command line, and the tools that work on files."""
