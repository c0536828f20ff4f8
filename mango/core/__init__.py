"""Values and errors that every part of the library shares."""
