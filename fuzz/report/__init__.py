"""Text for people and for CI: the terminal, Markdown, JUnit and HTML."""
