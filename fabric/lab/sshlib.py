"""asyncssh, without the warnings about DSA that importing it prints. The lab uses no DSA key."""

import warnings

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "DSA is deprecated")
    import asyncssh

__all__ = ["asyncssh"]
