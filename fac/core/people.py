"""Whether a class's name means people, as surveys, detectors and other languages spell it."""

# ruff: noqa: RUF001 - other alphabets are meant

import re
from functools import lru_cache
from unicodedata import category, normalize


def _words(text: str) -> list[str]:
    """Split text into words, without case, accents, digits and punctuation."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    plain = "".join(letter for letter in normalize("NFKD", spaced).casefold() if category(letter)[0] != "M")
    return re.findall(r"[^\W\d_]+", plain)


# These mean people wherever they stand in a name, as in "Human-Camera Trapper" or "Homo sapiens Linnaeus, 1758".
_ANYWHERE = frozenset(
    _words("""
    human humans person persons people pedestrian pedestrians homo sapiens homosapiens
    mens mensen personen mensch menschen leute humain humains personne personnes humano humanos personas gente
    pessoa pessoas umano umani persone människa människor menneske mennesker ihminen ihmiset inimene inimesed
    cilvēks cilvēki žmogus žmonės człowiek ludzie člověk lidé ľudia človek ljudje čovjek čovek ljudi emberek
    oameni njeri njerëz insan insanlar manusia binadamu olombelona umuntu abantu
    человек люди людина човек άνθρωπος άνθρωποι إنسان انسان אנשים मनुष्य मानव इंसान মানুষ มนุษย์
    人类 人類 人間 人物 行人 ヒト 사람 인간
    """)
)
# These are also parts of other names, such as man-of-war, orang-utan and Hunter's hartebeest. Each may take an s.
_ALONE = frozenset(
    _words("""
    man men woman women child children boy girl hominid hominin crew staff team personnel fieldworker researcher
    observer volunteer technician surveyor trapper ranger visitor tourist hiker walker dogwalker jogger runner skier
    cyclist bicyclist biker motorcyclist rider equestrian hunter poacher angler fisherman fishermen farmer herder
    logger villager diver snorkeler snorkeller selfie setup pickup
    persoon wandelaar fietser mann frau kinder spaziergänger fußgänger radfahrer homme femme enfant gens piéton
    promeneur randonneur chasseur cycliste persona humana humà hombre mujer cazador homem mulher uomo uomini donna
    osoba osoby ember om maður orang mtu watu tao người хора אדם شخص بشر คน 人
    """)
)
_QUALIFIERS = frozenset(
    _words("adult young male female unknown other local field park survey research camera mountain dog horse")
)
_AND = re.compile(r"[+&/;|]|(?<![^\W_])(?:and|with|or|en|met|und|mit|et|avec|con|com|y)(?![^\W_])", re.IGNORECASE)
_NEGATIONS = frozenset({"no", "non", "not", "without"})
_YEAR_OF_DESCRIPTION = re.compile(r", *[12][0-9]{3}")  # as after a taxon's authors, who may be called Walker


@lru_cache(maxsize=4096)
def is_person_name(name: str) -> bool:
    """Whether a class's name means people. One that means something else too, such as ``hiker with dog``, counts."""
    words = _words(name)
    if any(word in _ANYWHERE and before not in _NEGATIONS for before, word in zip(["", *words], words, strict=False)):
        return True
    if _YEAR_OF_DESCRIPTION.search(name):
        return False
    parts = (set(_words(part)) - _QUALIFIERS for part in _AND.split(name))
    return any(part and all({word, word.removesuffix("s")} & _ALONE for word in part) for part in parts)


def is_plain_person_name(name: str) -> bool:
    """Whether it says people and nothing else. This is for text that need not be a class, such as a folder's name."""
    words = _words(name)
    return bool(words) and _ANYWHERE.issuperset(words)
