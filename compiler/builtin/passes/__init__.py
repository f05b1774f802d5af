"""The built-in compiler: passes over the IR, which never call an oracle."""
