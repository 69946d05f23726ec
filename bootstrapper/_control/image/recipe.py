"""images/recipe.toml, as a value."""

import msgspec

from bootstrapper._shared.paths import shipped


class ImageRecipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    suite: str
    packages: tuple[str, ...]
    build_packages: tuple[str, ...]
    compiler_packages: tuple[str, ...]
    with_added: tuple[str, ...]
    keep_in_etc: tuple[str, ...]
    remove: tuple[str, ...]
    remove_unless_added: tuple[str, ...]
    disk_modules: tuple[str, ...]
    other_modules: tuple[str, ...]
    packed_modules: tuple[str, ...]


def load_recipe() -> ImageRecipe:
    return msgspec.toml.decode((shipped("images") / "recipe.toml").read_bytes(), type=ImageRecipe)
