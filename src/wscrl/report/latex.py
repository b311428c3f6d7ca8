"""Plain text in LaTeX."""

import re

# Whatever is no wider fits one column of a two-column paper.
COLUMN_INCHES = 3.5
ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "β": r"$\beta$",
        "²": r"$^2$",
        "±": r"$\pm$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "→": r"$\to$",
        "–": "--",
        "†": r"\dag{}",
        "[": "{[}",  # After a row's end, it would start an argument.
        "\n": " ",
        "\0": r"\allowbreak{}",
        "×": r"$\times$",
    }
)


def breakable(text: str) -> str:
    """With a null character wherever a line may break inside a word."""
    return re.sub(r"([_/]|[^\s_/-]{16})(?=\S)", "\\1\0", text)


def escaped(text: str) -> str:
    return breakable(text).translate(ESCAPES)
