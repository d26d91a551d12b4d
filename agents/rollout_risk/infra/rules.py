"""Rules for infrastructure, each written once for every format."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from agents.rollout_risk.infra import cloudformation, compose, dockerfile, helm, kubernetes
from agents.rollout_risk.infra.aspects import Aspect, Fixed
from agents.rollout_risk.infra.objects import PUBLIC_BALANCER
from agents.rollout_risk.infra.stores import describe_move, moved_majors
from agents.rollout_risk.infra.terraform import reader as terraform
from agents.rollout_risk.infra.widening import widened
from agents.rollout_risk.resources.hits import group_hits, losses, path_at_head
from agents.rollout_risk.resources.pairs import Pair
from agents.rollout_risk.resources.reading import Declarations
from agents.rollout_risk.resources.resource import Resource, Trait
from agents.rollout_risk.rule import Detector, Hit, rule
from agents.rollout_risk.scan import Scan
from arbitration.change import paths_of
from arbitration.findings import Confidence, Severity
from arbitration.text import code, listing

if TYPE_CHECKING:
    from agents.rollout_risk.infra.built.changes import BuiltChange

_MAY_BE_BUILT = re.compile(r"(?!\.git).*(\.(ya?ml|tpl|env|properties)|Kustomization)")
_READERS = (terraform.READER, dockerfile.READER, compose.READER, cloudformation.READER, helm.READER, kubernetes.READER)


class Infrastructure(Declarations):
    @cached_property
    def built(self) -> "BuiltChange | None":
        """The repository's Kubernetes objects as they are built, unless the change cannot concern them."""
        has_objects = any(each.node["apiVersion"].present for each in (*self.before, *self.after))
        if not (has_objects or any(map(_MAY_BE_BUILT.fullmatch, paths_of(self.scan.change.files)))):
            return None
        from agents.rollout_risk.infra.built.changes import BuiltChange

        return BuiltChange(self.scan)


def infrastructure(scan: Scan) -> Iterator[Infrastructure]:
    change = Infrastructure(scan)
    for file in scan.change.files:
        change.add(file, _READERS)
    terraform.apply_refactorings(change)
    for pair in change.pairs:
        helm.forget_removed_components(pair)
    yield change


@rule(
    "infra-privilege-added",
    "infra",
    Severity.HIGH,
    reason="Whoever breaks into this workload or identity can then reach the host, the cluster or the account.",
    remedy="Grant only the capability, path or action that is needed, and run as a non-root user.",
)
def privilege_added(change: Infrastructure) -> Iterator[Hit]:
    return group_hits(change, widened(change.pairs, Aspect.PRIVILEGE), "New privilege for {who}: {what}")


@rule(
    "infra-public-exposure",
    "infra",
    Severity.HIGH,
    reason="Anyone who can reach the address can try the service, and scanners find new ones within minutes.",
    remedy="Keep it on a private network or loopback address, or allow only known source ranges.",
)
def public_exposure(change: Infrastructure) -> Iterator[Hit]:
    found = list(widened(change.pairs, Aspect.EXPOSURE))
    added = {pair.after for pair in change.pairs if not pair.before}
    found = [
        (who, traits)
        for who, traits in found
        if not (who and traits and who in added and change.built and change.built.is_off_by_default(who.node.path))
    ]
    has_balancer = any(trait.what.startswith(PUBLIC_BALANCER) for _, traits in found for trait in traits)
    if has_balancer and change.built and change.built.has_only_private_pools():
        found = [(who, [t for t in traits if not t.what.startswith(PUBLIC_BALANCER)]) for who, traits in found]
    return group_hits(change, found, "New exposure of {who}: {what}")


@rule(
    "infra-hardening-removed",
    "infra",
    Severity.HIGH,
    reason="The setting or policy limited what a break-in or a disruption could do, and the default does not.",
    remedy="Keep it, and make a narrow exception for what it got in the way of.",
)
def hardening_removed(change: Infrastructure) -> Iterator[Hit]:
    yield from losses(change, Aspect.HARDENING, "Protection removed from {who}: {what}")
    # A shield that is deleted with the workloads around it has nothing left to protect.
    removed = [pair.before for pair in change.pairs if pair.before and not pair.after]
    retired = {r.name for r in removed if not r.having(Aspect.SHIELD)}
    replaced = {pair.after.kind for pair in change.pairs if pair.after and not pair.before}
    shields = ((r, r.having(Aspect.SHIELD)) for r in removed if r.name not in retired and r.kind not in replaced)
    yield from group_hits(change, shields, "Protection removed: {who}", "base")


@rule(
    "infra-probe-removed",
    "infra",
    Severity.HIGH,
    reason="Without a health check, a broken release receives traffic and a hung process is never restarted.",
    remedy="Keep the probe, and find out why it fails. For a slow start, add a `startupProbe`.",
)
def probe_removed(change: Infrastructure) -> Iterator[Hit]:
    return losses(change, Aspect.PROBE, "Health check removed from {who}: {what}")


@rule(
    "infra-limit-removed",
    "infra",
    Severity.HIGH,
    reason="A container without limits can starve everything else on its node.",
    remedy="Raise the limit instead of removing it.",
)
def limit_removed(change: Infrastructure) -> Iterator[Hit]:
    for hit in losses(change, Aspect.LIMIT, "Limit removed from {who}: {what}"):
        # A busy CPU is shared out and kills nothing, so many teams drop this limit on purpose.
        yield replace(hit, severity=Severity.MEDIUM) if hit.title.endswith(": the cpu limit") else hit


@rule(
    "infra-scaled-to-zero",
    "infra",
    Severity.HIGH,
    reason="The service stops when this is applied.",
    remedy="Keep at least one replica, or move its traffic away first.",
)
def scaled_to_zero(change: Infrastructure) -> Iterator[Hit]:
    running = (pair for pair in change.pairs if pair.before or (pair.after and pair.after.partial))
    return group_hits(
        change, ((p.after, p.gained(Aspect.STOPPED)) for p in running), "Scaled to zero: {who}, by {what}"
    )


@rule(
    "infra-immutable-changed",
    "infra",
    Severity.HIGH,
    reason="Kubernetes refuses to update this field, so the rollout fails until the object is deleted and made again.",
    remedy="Leave the field as it is, or add an object with a new name and retire the old one afterwards.",
)
def immutable_changed(change: Infrastructure) -> Iterator[Hit]:
    """A file shows the exact line, but only the built object shows whether the field really changes."""
    built = list(change.built.immutable_changes()) if change.built else []
    was_built = {(item.path, item["kind"].text) for _, item, _ in change.built.lasting_objects} if change.built else ()
    differs = {(item.path, item["kind"].text) for item, _ in built}
    found = []
    for pair in change.pairs:
        if (old := pair.before) and (new := pair.after) and old.name == new.name:
            place = new.node.path, new.kind
            if place not in was_built or (place in differs and "/templates/" not in f"/{new.node.path}"):
                found.append((new, pair.changed(Aspect.IMMUTABLE)))
    yield from group_hits(change, found, "Immutable {what} changed on {who}")
    shown = {(each.kind, each.name) for each, traits in found if traits}
    yield from {
        hit.title: hit
        for item, hit in reversed(built)
        if (item["kind"].text, item["metadata"]["name"].text) not in shown
    }.values()


@rule(
    "infra-stateful-removed",
    "infra",
    Severity.CRITICAL,
    reason="Applying this deletes or abandons the data, and reverting the change does not bring it back.",
    remedy="Back the data up and retire the resource in a change of its own. In Terraform, a `removed` block with "
    "`destroy = false` keeps it.",
)
def stateful_removed(change: Infrastructure) -> Iterator[Hit]:
    removed: dict[str, list[Resource]] = defaultdict(list)
    for pair in change.pairs:
        if (old := pair.before) and old.holds_data and not old.is_retained and not pair.after:
            built = change.built
            if not (built and (built.is_still_built(old) or built.is_only_in_components(old))):
                removed[old.node.path].append(old)
    for path, resources in removed.items():
        sure = any(resource.holds_data is Confidence.HIGH for resource in resources)
        labels = [resource.label for resource in resources]
        title, key = f"Stateful resource removed: {listing(labels)}", "\n".join(sorted(labels))
        confidence = Confidence.HIGH if sure else Confidence.MEDIUM
        yield Hit(path_at_head(change, path), resources[0].node.line, title, key, "base", confidence)
    yield from losses(change, Aspect.STORAGE, "Storage removed from {who}: {what}", Confidence.MEDIUM)
    if change.built:
        yield from change.built.pruned_data({(each.kind, each.name) for found in removed.values() for each in found})


@rule(
    "infra-stateful-replaced",
    "infra",
    Severity.HIGH,
    reason="The platform takes this for a new resource: it makes an empty one and deletes or abandons the old one.",
    remedy="Keep the name, or copy the data across first. In Terraform, a `moved` block changes an address safely.",
)
def stateful_replaced(change: Infrastructure) -> Iterator[Hit]:
    found, doubtful = [], []
    for pair in change.pairs:
        if (old := pair.before) and (new := pair.after) and old.holds_data:
            if old.name != new.name and change.built and change.built.is_still_built(old):
                continue
            changes = list(_replacing(pair))
            causes = [trait for trait, is_certain in changes if is_certain]
            if old.name != new.name and "{{" not in old.name + new.name:
                causes.append(Trait(Aspect.IDENTITY, f"its name (was {code(old.name)})", new.node))
            elif old.scope and new.scope and old.scope != new.scope and "{{" not in old.scope + new.scope:
                causes.append(Trait(Aspect.IDENTITY, f"its place (was {code(old.scope)})", new.node))
            found.append((new, causes))
            doubtful.append((new, [] if causes else [trait for trait, _ in changes]))
    added = {(pair.after.kind, pair.after.name) for pair in change.pairs if pair.after and not pair.before}
    for user, trait, is_certain in terraform.replaced_through_values(change):
        if (user.kind, user.name) not in added:
            (found if is_certain else doubtful).append((user, [trait]))
    yield from group_hits(change, found, "Stateful {who} would be replaced, by a change to {what}")
    for hit in group_hits(change, doubtful, "Stateful {who} may be replaced, by a change to {what}"):
        yield replace(hit, severity=Severity.MEDIUM)


def _replacing(pair: Pair) -> Iterator[tuple[Trait, bool]]:
    """Each fixed attribute that changes, and whether that is certain."""
    before = {trait.what: trait.value for trait in pair.before.having(Aspect.IDENTITY)} if pair.before else {}
    for trait in pair.changed(Aspect.IDENTITY):
        old, new = before[trait.what], trait.value
        assert isinstance(old, Fixed) and isinstance(new, Fixed)
        if (replaces := new.replaces(old)) is not False:
            yield trait, bool(replaces)


@rule(
    "infra-store-version-changed",
    "infra",
    Severity.HIGH,
    reason="The volume holds files of the old major version. The store refuses to start on them, or converts them so "
    "that the change cannot be rolled back.",
    remedy="Back the data up, then follow the store's upgrade procedure or restore into a new volume.",
)
def store_version_changed(change: Infrastructure) -> Iterator[Hit]:
    hits = list(change.built.store_changes()) if change.built else []
    for pair in change.pairs:
        for trait, old, new in moved_majors(pair):
            title, severity = describe_move(trait.what, old, new, pair.after.label if pair.after else "")
            hits.append(Hit(trait.node.path, trait.node.line, title, title, severity=severity))
    # Several overlays, or a chart and its values, show the same line.
    return iter({(hit.path, hit.line): hit for hit in hits}.values())


@rule(
    "infra-data-unprotected",
    "infra",
    Severity.HIGH,
    reason="One later mistake can now destroy the data, or leave nothing to restore it from.",
    remedy="Keep the protection until the resource is due to be retired, and check that a backup exists.",
)
def data_unprotected(change: Infrastructure) -> Iterator[Hit]:
    return losses(change, Aspect.DATA_GUARD, "Data protection removed from {who}: {what}")


@rule(
    "infra-reference-broken",
    "infra",
    Severity.HIGH,
    reason="Kubernetes accepts a reference to nothing. Pods then fail to start or to become ready, or get no traffic.",
    remedy="Change both ends of the reference together. To rename something, add the new name first and remove the old "
    "one in a later release.",
)
def reference_broken(change: Infrastructure) -> Iterator[Hit]:
    return change.built.broken_references() if change.built else iter(())


@rule(
    "infra-unparsable",
    "infra",
    Severity.HIGH,
    reason="The next build or deployment that reads this file fails.",
    remedy="Correct the syntax at the line shown.",
)
def unparsable(change: Infrastructure) -> Iterator[Hit]:
    return iter(change.broken)


DETECTOR = Detector(
    "infra",
    infrastructure,
    (
        privilege_added,
        public_exposure,
        hardening_removed,
        probe_removed,
        limit_removed,
        scaled_to_zero,
        immutable_changed,
        stateful_removed,
        stateful_replaced,
        store_version_changed,
        data_unprotected,
        reference_broken,
        unparsable,
    ),
)
