"""Any text as LaTeX source that compiles without a package."""

import unicodedata


def _named(signs: str, names: str) -> dict[str, str]:
    return dict(zip(signs, names.split(), strict=True))


_MATH = {
    **_named("αβγδεζη", "alpha beta gamma delta varepsilon zeta eta"),
    **_named("θικλμνξ", "theta iota kappa lambda mu nu xi"),
    **_named("πρςστυφχψω", "pi rho varsigma sigma tau upsilon varphi chi psi omega"),
    **_named("ΓΔΘΛΞΠ", "Gamma Delta Theta Lambda Xi Pi"),
    **_named("ΣΥΦΨΩ", "Sigma Upsilon Phi Psi Omega"),
    **_named("±∓×÷·∗≤≥≠≈≡∼", "pm mp times div cdot ast leq geq neq approx equiv sim"),
    **_named("→←↔↑↓", "rightarrow leftarrow leftrightarrow uparrow downarrow"),
    **_named("∞√∂∇ℓ†", "infty surd partial nabla ell dagger"),
    **_named("∈∩∪⊂⊕⊗", "in cap cup subset oplus otimes"),
}
_LETTERS = _named("ßæÆœŒøØłŁı", "ss ae AE oe OE o O l L i")
_SOURCE = {
    **{sign: rf"\ensuremath{{\{name}}}" for sign, name in _MATH.items()},
    **{sign: rf"\{name}{{}}" for sign, name in _LETTERS.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo")),  # These Greek letters have no commands.
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After the end of a row, LaTeX would read these as its arguments.
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"−": r"\ensuremath{-}", "°": r"\ensuremath{^\circ}", "‐": "-", "–": "--", "—": "---"},
    **{"‘": "`", "’": "'", "“": "``", "”": "''"},
}
# The commands for the tags and the accents in Unicode's decomposition of a character.
_COMMANDS = {
    "<super>": "textsuperscript",
    "<sub>": "textsubscript",
    **{"0300": "`", "0301": "'", "0302": "^", "0303": "~", "0304": "=", "0306": "u", "0307": "."},
    **{"0308": '"', "030A": "r", "030B": "H", "030C": "v", "0323": "d", "0327": "c"},
}


def escaped(text: str) -> str:
    """Return ASCII source that prints the text."""
    return "".join(map(_source, unicodedata.normalize("NFC", text)))


def _source(character: str) -> str:
    if character in _SOURCE:
        return _SOURCE[character]
    if not character.isprintable():
        return " "
    if character.isascii():
        return character
    parts = unicodedata.decomposition(character).split() or [""]
    plain = unicodedata.normalize("NFKC", character)
    if plain != character:  # a variant, such as the micro sign or a superscript
        command = _COMMANDS.get(parts[0])
        return rf"\{command}{{{escaped(plain)}}}" if command else escaped(plain)
    if parts[-1] in _COMMANDS and unicodedata.normalize("NFD", character)[0].isascii():
        return rf"\{_COMMANDS[parts[-1]]}{{{_source(chr(int(parts[0], 16)))}}}"
    # pdfLaTeX's standard fonts lack it. XeLaTeX and LuaLaTeX take it from the document's font.
    code = ord(character)
    return rf"\ifdefined\Umathchar\symbol{{{code}}}\else{{[U+{code:04X}]}}\fi{{}}"
