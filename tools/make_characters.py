"""Write the tokeniser's character table, src/sortal/kernels/characters.npz.

The table is frozen in the package because `unicodedata` changes with Python's version, and a saved
model must read text the same way everywhere. Changing it means a new tokeniser version.
"""

import unicodedata
from pathlib import Path

import numpy as np

from sortal.kernels import tokens

UNICODE_VERSION = "14.0.0"  # Python 3.11
SIZE = 0x32400  # Beyond the last ideographs there are only tags, selectors and private use.
UNSPACED = {
    range(0x0E00, 0x10A0): tokens.SOUND,  # Thai, Lao, Tibetan, Myanmar
    range(0x1780, 0x1800): tokens.SOUND,  # Khmer
    range(0x1100, 0x1160): tokens.SINGLE,  # Hangul initials, each the start of a syllable
    range(0x2E80, 0xA4D0): tokens.SINGLE,  # kana, ideographs, Yi
    range(0xF900, 0xFB00): tokens.SINGLE,
    range(0x20000, SIZE): tokens.SINGLE,
}
HANGUL_VOWELS_AND_FINALS = range(0x1160, 0x1200)
# Variation selectors, the Arabic stretching stroke and optional vowels, and emoji skin tones.
DECORATION = {*range(0xFE00, 0xFE10), 0x640, *range(0x64B, 0x653), *range(0x1F3FB, 0x1F400)}
TYPOGRAPHY = str.maketrans("‘’‚`“”„«»‐‑‒–—−〜", "''''" + '"""""' + "------~")


def kind(character: str) -> int:
    code, category = ord(character), unicodedata.category(character)
    if category[0] == "Z" or category == "Cc" or code == 0x200B:
        return tokens.SPACE
    if category in ("Cf", "Cs") or code in DECORATION:
        return tokens.IGNORE
    if category[0] == "M" or code in HANGUL_VOWELS_AND_FINALS:
        return tokens.MARK
    if category[0] in "LN":
        return next((kind for codes, kind in UNSPACED.items() if code in codes), tokens.LETTER)
    return tokens.SINGLE if category in ("So", "Cn", "Co") else tokens.SIGN


def fold(character: str) -> str:
    plain = unicodedata.normalize("NFKD", character.replace("´", "'"))
    folded = unicodedata.normalize("NFKD", plain.casefold()).translate(TYPOGRAPHY)
    # The tokeniser's buffers hold two characters per byte, which two Arabic ligatures exceed.
    fits = len(folded) <= 2 * len(character.encode(errors="surrogatepass"))
    return folded if fits else character


def main() -> None:
    if unicodedata.unidata_version != UNICODE_VERSION:
        raise SystemExit(f"This needs Unicode {UNICODE_VERSION}, as in Python 3.11.")
    entries, expansions = [], []
    for code in range(SIZE):
        parts = [ord(part) << tokens.KIND_BITS | kind(part) for part in fold(chr(code))]
        if len(parts) == 1:
            entries.append(parts[0])
        else:
            entries.append(len(expansions) << tokens.KIND_BITS | tokens.EXPAND)
            expansions += [len(parts), *parts]
    path = Path(__file__).parent.parent / "src/sortal/kernels/characters.npz"
    # Neighbours mostly differ by one, so their differences compress to almost nothing.
    steps = np.diff(entries, prepend=0).astype(np.int32)
    np.savez_compressed(path, steps=steps, expansions=np.array(expansions, np.uint32))


if __name__ == "__main__":
    main()
