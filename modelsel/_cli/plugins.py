"""`modelsel plugins`."""

import inspect
import warnings
from collections import Counter

from modelsel._cli.terminal import say
from modelsel._registry.hooks import KINDS
from modelsel._registry.plugin import Offer
from modelsel._registry.registry import built_in, registry


def run() -> None:
    with warnings.catch_warnings(action="ignore"):  # failures are listed below
        offers = [*built_in(), *registry.offers()]
    counts = Counter((offer.kind, offer.name) for offer in offers)
    for offer in sorted(offers, key=lambda offer: (list(KINDS).index(offer.kind), offer.name)):
        owner = offer.owner
        say(
            f"{offer.name}  ({offer.kind}, from {f'{owner.package} {owner.version}' if owner.package else owner.name})"
        )
        say(*(f"    {line}" for line in (offer.description, _options(offer)) if line))
        if counts[offer.kind, offer.name] > 1:
            say(f"    Unusable: several plugins offer this name. This one is {owner}.")
    for owner, why in registry.failures().items():
        say("", f"Plugin {owner} did not load.", *(f"    {line}" for line in why.splitlines()))


def _options(offer: Offer) -> str:
    options = [
        name if option.default is inspect.Parameter.empty else f"{name}={option.default!r}"
        for name, option in offer.options.items()
    ]
    return f"options: {', '.join(options)}" if options else "no options"
