"""Other tools' formats, one to a file."""
