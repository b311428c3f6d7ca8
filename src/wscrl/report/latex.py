"""Plain text in LaTeX."""

import re

# Whatever is no wider fits one column of a two-column paper.
COLUMN_INCHES = 3.5
LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", LETTERS.split(), strict=True))
# As text, LaTeX lacks these, or takes them from a font that may be a bitmap.
SYMBOLS = {"$": "$", "†": "dagger", "‡": "ddagger", "±": "pm", "×": "times", "·": "cdot"}
SYMBOLS |= {"→": "to", "←": "gets", "↑": "uparrow", "↓": "downarrow", "∞": "infty"}
SYMBOLS |= {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∈": "in"}
ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%#_{}"}
    | {character: rf"$\{command}$" for character, command in (GREEK | SYMBOLS).items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "²": r"$^2$",
        "–": "--",
        "−": "$-$",
        '"': "''",
        "[": "{[}",  # After a row's end, it would start an argument.
        "\n": " ",
        "\0": r"\allowbreak{}",
    }
)


def breakable(text: str) -> str:
    """With a null character wherever a line may break inside a word."""
    return re.sub(r"([_/]|[^\s_/-]{16})(?=\S)", "\\1\0", text)


def escaped(text: str) -> str:
    opened = re.sub(r'(?<![^\s(\[])"', "``", text)
    return breakable(opened).translate(ESCAPES)
