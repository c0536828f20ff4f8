"""What the adapters for language models share, whichever vendor they speak to."""
