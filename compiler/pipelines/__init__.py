"""Pass flags, RUN lines, stock pipelines and the permissions that passes declare."""
