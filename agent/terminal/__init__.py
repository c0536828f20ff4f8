"""Mango in a terminal: `mango chat`, and the output of `mango ask`."""
