"""The classes that factory strings may name, and the arguments that each takes."""

import re

# A number may stand for any real argument but `x`, which must be a variable. {Braces} mark a list, # a whole
# number, ± a category of the indices -1 and 1, A|B a choice of words, and ? what may be left out.
PDFS = {
    "ArgusBG": ["m, m0, c, p?"],
    "Bernstein": ["x, {coefficients}"],
    "BifurGauss": ["m, mean, sigma_left, sigma_right"],
    "BreitWigner": ["m, mean, width"],
    "BukinPdf": ["m, peak, sigma, xi, rho_left, rho_right"],
    "CBShape": ["m, mean, sigma, alpha, n"],
    "Chebychev": ["x, {coefficients}"],
    "ChiSquarePdf": ["m, ndof"],
    "CrystalBall": [
        "m, mean, sigma, alpha, n, #double_sided?",
        "m, mean, sigma, alpha_left, n_left, alpha_right, n_right",
        "m, mean, sigma_left, sigma_right, alpha_left, n_left, alpha_right, n_right",
    ],
    "DstD0BG": ["dm, dm0, c, a, b"],
    "Exponential": ["m, slope, #negate?"],
    "Gamma": ["m, gamma, beta, mu"],
    "GaussExpTails": ["m, mean, sigma, k_left, k_right"],
    "Gaussian": ["m, mean, sigma"],
    "Hypatia2": ["m, lambda, zeta, beta, sigma, mu, a_left, n_left, a_right, n_right"],
    "Johnson": ["m, mu, lambda, gamma, delta"],
    "Landau": ["m, mean, sigma"],
    "Lognormal": ["m, median, kappa"],
    "Novosibirsk": ["m, peak, width, tail"],
    "Poisson": ["n, mean, #no_rounding?"],
    "Polynomial": ["m, {coefficients}?, #lowest_order?"],
    "PowerSum": ["m, {coefficients}, {exponents}"],
    "Uniform": ["x", "{observables}"],
    "Voigtian": ["m, mean, width, sigma"],
}
RESOLUTIONS = {
    "AddModel": ["{resolutions}, {fractions}"],
    "GExpModel": [
        "x, sigma, tail, scale?, Normal|Flipped?",
        "x, sigma, tail, sigma_scale, tail_scale, Normal|Flipped?",
        "x, mean, sigma, tail, mean_scale, sigma_scale, tail_scale, Normal|Flipped?",
    ],
    "GaussModel": ["x, mean, sigma, scale?", "x, mean, sigma, mean_scale, sigma_scale"],
    "TruthModel": ["x"],
}
_SMEARED = "resolution, SingleSided|DoubleSided|Flipped"
DECAYS = {
    "BCPEffDecay": [f"x, ±tag, tau, dm, mistag, cp, abs_lambda, arg_lambda, eff_ratio, d_mistag, {_SMEARED}"],
    "BCPGenDecay": [f"x, ±tag, tau, dm, mistag, c, s, d_mistag, mu, {_SMEARED}"],
    "BDecay": [f"x, tau, d_gamma, f_cosh, f_sinh, f_cos, f_sin, dm, {_SMEARED}"],
    "BMixDecay": [f"x, ±mixing, ±tag, tau, dm, mistag, d_mistag, {_SMEARED}"],
    "Decay": [f"x, tau, {_SMEARED}"],
    "NonCPEigenDecay": [
        f"x, ±tag, tau, dm, mistag, d_mistag, ±charge, correct_q, wrong_q, a, c, d_c, s, d_s, {_SMEARED}"
    ],
}
COMPOSITE_PDFS = {
    "ASUM": ["coefficient*function, ...", "fraction*function, ..., function"],
    "EffProd": ["pdf, efficiency"],
    "Efficiency": ["efficiency, category, state"],
    "ExtendPdf": ["pdf, yield"],
    "FCONV": ["x, pdf, pdf"],
    "IntegralMorph": ["pdf, pdf, x, alpha"],
    "MultiPdf": ["index, pdf, pdf, ..."],
    "MultiVarGaussian": ["{variables}, {means}, {{covariance}}"],
    "PROD": ["pdf, pdf|observable, ..."],
    "RSUM": ["fraction*pdf, ..., pdf"],
    "SIMUL": ["category, state=pdf, ..."],
    "SUM": ["yield*pdf, ...", "fraction*pdf, ..., pdf", "extended pdf, ..."],
    "EXPR": ["'formula', variable, ..."],
}
FUNCTIONS = {
    "Legendre": ["x, #l, #m?", "x, #l1, #m1, #l2, #m2"],
    "PolyVar": ["m, {coefficients}, #lowest_order?"],
    "expr": ["'formula', variable, ..."],
    "prod": ["factor, ..."],
    "sum": ["term, factor*factor, ..."],
}
SIGNATURES = PDFS | RESOLUTIONS | DECAYS | COMPOSITE_PDFS | FUNCTIONS
ALIASES = {"GenericPdf": "EXPR", "FormulaVar": "expr", "FFTConvPdf": "FCONV"}

SHAPE = "shape"
"""The kind of a pdf that is a table of numbers. No string can name it."""

DISTRIBUTIONS = {*PDFS, *RESOLUTIONS, *DECAYS, "MultiVarGaussian", SHAPE} - {"AddModel"}
"""The pdfs of their first argument."""

# Patterns have a letter for each kind of argument: a whole (i) or other number (n), variable, function,
# pdf, resolution, category (c, or s if its indices are signs) and word. These capitals stand for several.
_GROUPS = {"R": "[invf]", "P": "[pr]", "C": "[cs]"}
_VARIADIC = {
    "ASUM": r"((R\*)+[fpr],)+([fpr],)?",
    "MultiPdf": r"C,P,(P,)+",
    "PROD": r"(P(\|([vcs]|<[vcs]+>))?,)+",
    "RSUM": r"((R\*)+P,)+P,",
    "SIMUL": r"C,(=P,)+",
    "SUM": r"((R\*)+P,)+(P,)?|(P,)+",
    "Uniform": r"v,|<v+>,",
    "EXPR": r"((R|C),)+",
    "expr": r"((R|C),)+",
    "prod": r"(R,)+",
    "sum": r"(R(\*R)*,)+",
    SHAPE: r"(<v+>,)?",
}
_ARGUMENTS = {
    "x": "v",
    "pdf": "P",
    "resolution": "r",
    "category": "C",
    "state": "w",
    "{resolutions}": "<r+>",
    "{variables}": "<v+>",
    "{{covariance}}": "<(<[in]+>)+>",
}
_MARKS = {"{": "<R+>", "#": "i", "±": "s"}


def words_of(kind: str) -> list[str]:
    """The words of which one may end a class's arguments.

    >>> words_of("GExpModel"), words_of("Gaussian")
    (['Normal', 'Flipped'], [])
    """
    last = SIGNATURES[kind][0].rpartition(", ")[2]
    return last.removesuffix("?").split("|") if "|" in last else []


def takes(kind: str, letters: str) -> bool:
    """Whether a class takes arguments of these kinds, each of which is followed by a comma."""
    patterns = [_VARIADIC[kind]] if kind in _VARIADIC else map(_pattern, SIGNATURES[kind])
    return any(re.fullmatch(pattern.translate(str.maketrans(_GROUPS)), letters) for pattern in patterns)


def usage(kind: str) -> str:
    """How to call a class, for a message."""
    forms = " or ".join(f"{kind}({each})" for each in SIGNATURES[kind])
    return forms + (", where ± marks a category such as tag[minus=-1,plus=1]" if "±" in forms else "")


def _pattern(signature: str) -> str:
    def letters(word: str) -> str:
        return "w" if "|" in word else _ARGUMENTS.get(word) or _MARKS.get(word[0], "R")

    return "".join(f"({letters(word)},){'?' * word.endswith('?')}" for word in signature.split(", "))
