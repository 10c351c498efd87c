"""Many networks as one column of numbers: a prime for each person, a product for each edge."""

import functools
import math

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints, kernel

DIGITS = 15
#: A product keeps its leading 37 to 48 digits, in four limbs that a prime cannot overflow.
LIMB_DIGITS = 12
BASE = np.uint64(10**LIMB_DIGITS)


@functools.lru_cache(maxsize=8)
def primes(count: int) -> Ints:
    """Return the first primes."""
    sieve = np.ones(int(count * (math.log(count + 1) + 4)) + 3, bool)
    sieve[:2] = False
    for k in range(2, math.isqrt(len(sieve)) + 1):
        sieve[k * k :: k] = False
    return np.flatnonzero(sieve)[:count]


def number_text(value: float, shift: int = 0) -> str:
    """Write ``value`` × 10^``shift`` > 0 as R does: 15 digits, scientific only where shorter."""
    if isinstance(value, int):
        whole = str(value)
        rounded = str(int(whole[: DIGITS + 1]) + 5) if len(whole) > DIGITS else whole
        digits = rounded[:DIGITS].rstrip("0")
        exponent = len(whole) - 1 + shift + (len(rounded) > DIGITS + 1)
    else:
        mantissa, _, power = f"{value:.{DIGITS - 1}e}".partition("e")
        digits, exponent = mantissa.replace(".", "").rstrip("0"), int(power) + shift
        whole = ""
    scientific = f"{digits[0]}{'.' if len(digits) > 1 else ''}{digits[1:]}e{exponent:+03}"
    if abs(exponent) >= len(scientific):
        return scientific
    if exponent < 0:
        fixed = f"0.{'0' * (-exponent - 1)}{digits}"
    elif exponent + 1 < len(digits):
        fixed = f"{digits[: exponent + 1]}.{digits[exponent + 1 :]}"
    else:
        fixed = whole + "0" * shift if whole else f"{value * 10.0**shift:.0f}"
    return scientific if len(scientific) < len(fixed) else fixed


@kernel
def _leading_limbs(present: Flags, factors: Ints) -> Ints:
    """Multiply each row's factors; return its limbs, lowest first, and the number cut off."""
    products, own = np.empty((len(present), 5), np.int64), np.empty(len(factors) + 1, np.uint64)
    for edge in range(len(present)):
        count = 0
        for person in range(len(factors)):
            own[count] = factors[person]
            count += present[edge, person]
        a, b, c, d, cut = np.uint64(1), np.uint64(0), np.uint64(0), np.uint64(0), 0
        for factor in own[:count]:
            a, b, c, d = a * factor, b * factor, c * factor, d * factor
            b += a // BASE
            c += b // BASE
            d += c // BASE
            a, b, c, d, e = a % BASE, b % BASE, c % BASE, d % BASE, d // BASE
            a, b, c, d, cut = (b, c, d, e, cut + 1) if e else (a, b, c, d, cut)
        products[edge, 0], products[edge, 1], products[edge, 2] = a, b, c
        products[edge, 3], products[edge, 4] = d, cut
    return products


def product_texts(present: Flags) -> list[str]:
    """Write, for each column, the product of the primes of the rows that have it; 0 for none."""
    texts, base = [], int(BASE)
    limbs = _leading_limbs(np.ascontiguousarray(present.T), primes(len(present)))
    for first, second, third, fourth, cut in limbs.tolist():
        product = ((fourth * base + third) * base + second) * base + first
        texts.append(number_text(product, cut * LIMB_DIGITS) if product > 1 else "0")
    return texts


def power_texts(weights: Floats | Flags) -> list[str]:
    """Write, for each column, the product of the rows' primes raised to their weights."""
    logarithms = (np.log10(primes(len(weights)))[:, None] * weights).sum(axis=0)
    return [
        number_text(10 ** (value - math.floor(value)), math.floor(value)) if value else "0"
        for value in logarithms.tolist()
    ]


def encode(weights: Floats | Flags, encoding: str) -> list[str]:
    """Return the third column of the table of a person × edge matrix; blank for an edge list."""
    if encoding == "edge list":
        return [""] * weights.shape[1]
    return power_texts(weights) if encoding == "weighted" else product_texts(weights.astype(bool))
