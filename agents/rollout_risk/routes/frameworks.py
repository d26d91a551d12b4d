"""How each framework declares its routes."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from arbitration.paths import extension_of

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
ANY = ""
ADDRESS_OPTIONS = ("path", "url", "rule", "pattern", "value", "template")
METHOD_OPTIONS = ("methods", "method", "via")
Actions = Mapping[str, tuple[str, str]]
"""The method and the address of each action of a resource, in which `:id` is left out for a singular one."""


class Framework(NamedTuple):
    extensions: str
    sign: str
    """A pattern that a file with routes matches."""
    verbs: Mapping[str, str] = {}
    """The calls or annotations that add a route, each with the method that it has unless it is given others."""
    groups: tuple[str, ...] = ()
    """Those that give a prefix to the routes in their block or class, or on their result."""
    mounts: tuple[str, ...] = ()
    """Those that take in routes that are declared elsewhere."""
    makers: tuple[str, ...] = ()
    """The calls that make a router."""
    resources: Mapping[str, Actions] = {}
    receivers: str = ".*"
    """What a router may be called if it was not seen being made. The empty name is that of a bare call."""
    address_second: tuple[str, ...] = ()
    is_annotated: bool = False
    """Whether routes are annotations on the methods of classes."""
    needs_slash: bool = False
    """Whether only a leading slash tells a route from a look-up."""
    needs_statement: bool = False
    """Whether a call whose result is used is a client's request."""
    passes_groups: bool = False
    """Whether a group is handed to a function that adds its routes."""
    clients: str = "(?!)"
    """A pattern for files that describe another server's routes in the same way."""


def _verbs(spelling: str, **others: str) -> dict[str, str]:
    """Spell each method, as `{Method}Mapping` does."""
    return {spelling.format(method=each.lower(), Method=each.title(), METHOD=each): each for each in METHODS} | others


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _actions(*, new: str = "new", create: str = "create", destroy: str = "destroy", forms: bool = True) -> Actions:
    pages = {new: ("GET", new), "edit": ("GET", ":id/edit")} if forms else {}
    return pages | {
        "index": ("GET", ""),
        create: ("POST", ""),
        "show": ("GET", ":id"),
        "update": ("PUT/PATCH", ":id"),
        destroy: ("DELETE", ":id"),
    }


_JAVASCRIPT = "js mjs cjs ts mts cts tsx jsx"
_DECORATORS = Framework(  # Flask, FastAPI, Starlette, Sanic, Django Ninja, aiohttp and Pyramid.
    "py",
    r"@[\w.]+\.(route|get|post|put|patch|delete|api_route|websocket)\(|\.add_(url_rule|(api_)?route|resource|get|post)\("
    r"|\.(include_router|register_blueprint|add_router)\(|Route(?<!\wRoute)\(.\/|Mount(?<!\wMount)\(.\/",
    verbs=_verbs("{method}", route="GET", api_route="GET", add_url_rule="GET", add_api_route="GET", websocket="GET")
    | _verbs("add_{method}", add_route=ANY, add_resource=ANY, Route=ANY, WebSocketRoute="GET"),
    mounts=_names("register_blueprint include_router add_router mount Mount"),
    makers=_names("Flask Blueprint FastAPI APIRouter Router NinjaAPI Sanic Quart"),
    address_second=_names("add_route add_resource"),
    needs_slash=True,
    needs_statement=True,
)
_DJANGO = Framework(
    "py",
    r"urlpatterns\b(?<!\wurlpatterns)|Router\((?:(?<=\bDefaultRouter\()|(?<=\bSimpleRouter\())",
    verbs=dict.fromkeys(_names("path re_path url register"), ANY),
    makers=_names("DefaultRouter SimpleRouter"),
    receivers=r"|urls|\w*[rR]outer\w*",
)
_EXPRESS = Framework(  # And Koa, Fastify, Hono, hapi, Elysia and restify.
    _JAVASCRIPT,
    r"(?:[rR]outer|[rR]outes?|\b[aA]pp|fastify|server)\s*+\.(get|post|put|patch|delete|all|use|route|register)\b"
    r"|\b(express|Router|Hono|Elysia|[fF]astify)(<.*>)?\(|\.setGlobalPrefix\(",
    verbs=_verbs("{method}", all=ANY, on=ANY, **{"del": "DELETE"}),
    groups=_names("route basePath register group"),
    mounts=_names("use route register setGlobalPrefix"),
    makers=_names("express Router Hono OpenAPIHono Elysia Koa fastify Fastify"),
    receivers=r"(this\.)?(\w*[rR]outer|\w*[rR]outes?|app|\w+App|fastify|server|instance)",
    needs_slash=True,
    needs_statement=True,
    clients=r"""from ["'](msw|miragejs|pretender|fetch-mock|@inertiajs)|\buseRouter\(""",
)
_NEST = Framework(
    _JAVASCRIPT,
    r"@(Json)?Controller\(",
    verbs=_verbs("{Method}", All=ANY, Sse="GET"),
    groups=_names("Controller JsonController"),
    is_annotated=True,
)
_GO = Framework(  # net/http, gorilla, chi, gin, echo and fiber.
    "go",
    r'\.(Handle|HandleFunc|Mount|PathPrefix|GET|POST|PUT|PATCH|DELETE)\(|\.(Group|Route|Any|Get|Post|Put|Patch|Delete)\("/',
    verbs=_verbs("{Method}")
    | _verbs("{METHOD}")
    | dict.fromkeys(_names("Handle HandleFunc Method MethodFunc Any All"), ANY),
    groups=_names("Group Route PathPrefix"),
    mounts=_names("Mount"),
    makers=_names("NewRouter NewServeMux NewMux"),
    passes_groups=True,
    needs_slash=True,
    needs_statement=True,
)
_RAILS = Framework(  # And Sinatra.
    "rb",
    r"\broutes\.(draw|append|prepend)\b|\bSinatra::|require .sinatra|(?m:^(namespace|scope|resources?) [:'\"])",
    verbs=_verbs("{method}", match=ANY, root="GET"),
    groups=_names("namespace scope"),
    mounts=_names("mount draw"),
    resources={"resources": _actions(), "resource": _actions()},
    receivers="",
    clients=r"(?m)^\s*task\b",
)
_LARAVEL = Framework(  # And Lumen and Slim.
    "php",
    r"\bRoute::\w+\(|\$(router|app)->(get|post|put|patch|delete|group)\(",
    verbs=_verbs("{method}", any=ANY, match=ANY, map=ANY, view="GET", inertia="GET", livewire="GET")
    | dict.fromkeys(_names("redirect permanentRedirect"), ANY),
    groups=_names("group prefix"),
    mounts=_names("group"),
    resources={
        "resource": _actions(new="create", create="store"),
        "apiResource": _actions(create="store", forms=False),
    },
    receivers=r"\\?Route|\$(router|app)",
    needs_statement=True,
)
_SYMFONY = Framework("php", r"#\[Route\(", {"Route": ANY}, _names("Route"), is_annotated=True)
_SPRING = Framework(  # And JAX-RS.
    "java",
    r"@((Request|Get|Post|Put|Patch|Delete)Mapping\b|Path\(|RestController\b)",
    verbs=_verbs("{Method}Mapping", RequestMapping=ANY) | _verbs("{METHOD}", Path=ANY),
    groups=_names("RequestMapping Path"),
    is_annotated=True,
    clients=r"@(FeignClient|RegisterRestClient)\b|\bretrofit2?\.",
)
_ASP_NET = Framework(
    "cs",
    r"[\[ ](Http(Get|Post|Put|Patch|Delete)\b|Route\()",
    verbs=_verbs("Http{Method}", Route=ANY),
    groups=_names("Route RoutePrefix"),
    is_annotated=True,
)
_MINIMAL_API = Framework(
    "cs",
    r"\.Map(Get|Post|Put|Patch|Delete|Group)\(",
    _verbs("Map{Method}", MapMethods=ANY),
    _names("MapGroup"),
    passes_groups=True,
)
_PHOENIX = Framework(
    "ex",
    r"\buse [\w.]+, :router\b|\buse (Phoenix|Plug)\.Router\b",
    verbs=_verbs("{method}", match=ANY, live="GET"),
    groups=_names("scope"),
    mounts=_names("forward"),
    resources={"resources": _actions(destroy="delete")},
    receivers="",
)
_FRAMEWORKS = (
    *(_DECORATORS, _DJANGO, _EXPRESS, _NEST, _GO, _RAILS),
    *(_LARAVEL, _SYMFONY, _SPRING, _ASP_NET, _MINIMAL_API, _PHOENIX),
)

FILE_ROUTES = tuple(
    re.compile(rf"(?:^|/){pattern}\.[cm]?[jt]sx?$")
    for pattern in (
        r"app/(?P<address>(?:[^/_][^/]*/)*)route",  # Next.js
        r"pages/(?P<address>api(?:/[^/_][^/]*)*?)(?P<default>)",
        r"routes/(?P<address>(?:[^/]+/)*)\+server",  # SvelteKit
        r"server/(?:routes/|(?=api/))(?P<address>.+?)(?:\.(?P<method>get|post|put|patch|delete))?(?P<nuxt>)",
    )
)
"""The paths of files that are routes by where they lie."""


def frameworks_of(path: str, text: str) -> list[Framework]:
    extension = extension_of(path)
    candidates = (each for each in _FRAMEWORKS if extension in each.extensions.split())
    return [each for each in candidates if re.search(each.sign, text) and not re.search(each.clients, text)]


def may_declare_routes(path: str, text: str) -> bool:
    return bool(frameworks_of(path, text)) or any(pattern.search(path) for pattern in FILE_ROUTES)
