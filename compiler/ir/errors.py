"""The error that stands for a user's mistake."""


class InputError(Exception):
    """Bad usage or bad input. The message names the cause, and the command exits with 2."""


class ParseError(InputError):
    """Text that is not valid IR, with the place where that shows."""

    def __init__(self, cause: str, line: int, column: int, file: str = "<input>") -> None:
        super().__init__(cause, line, column, file)
        self.cause, self.line, self.column, self.file = cause, line, column, file

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.cause}"
