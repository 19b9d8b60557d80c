#!/usr/bin/env python
"""The `evalplatform` command, for use in a checkout."""

from evalplatform.cli import main

if __name__ == "__main__":
    main()
