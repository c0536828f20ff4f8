#!/usr/bin/env python
"""The same commands as `mango`."""

from mango_site.cli import main

if __name__ == "__main__":
    main()
