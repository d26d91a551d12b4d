"""Which uses of a name can mean a given definition. In doubt, they can."""

from agents.selective_test.impact.carried import Carried, Site, module_name
from arbitration.paths import PathKind, classify, folder_of, name_of


def uses_of(carried: Carried, site: Site) -> list[Site]:
    """Every place that may name a function."""
    name, sites = site.unit["name"], carried.sites
    if site.unit["owner"]:
        return sites(f".{name}") + sites(f"@{name}")
    imports = {use.path for use in sites(f".{name}") if use.unit["kind"] == "import"}
    bare = [use for use in sites(name) if use.path in (site.path, *imports) or sees_bare_name(carried, use, name)]
    return bare + sites(f".{name}")


def sees_bare_name(carried: Carried, use: Site, name: str) -> bool:
    """Whether a bare name may come from a star import, or from an import inside the function."""
    local = use.step is not None and any(s.unit is use.unit for s in carried.sites(f".{name}", use.path))
    return local or "*" in carried.outline("base", use.path)["imports"]


def may_reach(carried: Carried, use: Site, path: str) -> bool:
    """Whether `.name` may mean a global of `path`. Test code is full of names such as `app`, so it must be imported."""
    if use.unit["kind"] == "import" and carried.is_external("base", use.path, use.unit["name"]):
        return False
    if classify(path) not in (PathKind.TEST, PathKind.EXAMPLE):
        return True
    inside = name_of(path) == "__init__.py" and use.path.startswith(f"{folder_of(path)}/")
    return inside or use.path == path or bool(carried.sites(f".{module_name(path)}", use.path))
