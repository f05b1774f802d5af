"""Files, configuration and worker processes, which every command needs."""
