"""What the language server asks of Flink. All of this runs in the project's daemon, and imports no pygls."""
