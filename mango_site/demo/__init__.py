"""The source `demo`: a generated shop, with verified examples and two people to sign in as."""
