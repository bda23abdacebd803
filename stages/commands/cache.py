"""`pet cache` shows or clears the cache of members."""

from typing import Annotated

import typer

from pet.runtime.cache import Cache


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete what it holds.")] = False,
) -> None:
    """Show the size of the cache of members, or clear it. No stage's output is in it."""
    kept = Cache()
    sizes = kept.sizes()
    for kind, size in sizes.items():
        print(f"{size / 1e6:10,.1f} MB  {kind}")
    total = f"{sum(sizes.values()) / 1e9:.2f} GB"
    if clear:
        kept.clear()
        print(f"Cleared {total} from {kept.folder}.")
    else:
        print(f"{kept.folder} holds {total}, and its limit is {kept.limit / 1e9:g} (PET_CACHE_GB).")
