"""Groups and their members."""

from django.contrib.auth.models import Group, User

from approvals.actions import standing
from governance.accounts import names
from governance.accounts.models import ProviderGroup
from runs import access
from runs.actors import Actor
from runs.changes import Record, changing_deployment
from runs.refusals import Conflict


def create(name: str, *, actor: Actor, provider_name: str = "") -> Group:
    """With a `provider_name`, its members are those whom the identity provider puts in the group of that name."""
    name, provider_name = names.line(name, "name", 150, required=True), names.line(provider_name, "provider_name", 300)
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        _require_free(name)
        group = Group.objects.create(name=name)
        if provider_name:
            ProviderGroup.objects.create(group=group, name=provider_name)
        record.record("group.created", group=name, provider_name=provider_name)
    return group


def update(group: Group, *, actor: Actor, name: str, provider_name: str) -> Group:
    """Following another of the provider's groups empties it, since nobody has been vouched for in that one."""
    name, provider_name = names.line(name, "name", 150, required=True), names.line(provider_name, "provider_name", 300)
    with changing_deployment(actor) as record:
        group = _managed(group, actor)
        if name != group.name:
            _require_free(name, but=group)
            record.record("group.renamed", group=name, was=group.name)
            group.name = name
            group.save()
        if provider_name != followed(group):
            ProviderGroup.objects.filter(group=group).delete()
            record.record("group.mapped", group=name, provider_name=provider_name)
            if provider_name:
                ProviderGroup.objects.create(group=group, name=provider_name)
                standing.review(record, _empty(group, record))
    return Group.objects.get(pk=group.pk)


def delete(group: Group, *, actor: Actor) -> None:
    with changing_deployment(actor) as record:
        group = _managed(group, actor)
        members = _empty(group, record)
        record.record("group.deleted", group=group.name)
        group.delete()
        standing.review(record, members)


def add_member(group: Group, user: User, *, actor: Actor) -> None:
    with changing_deployment(actor) as record:
        join(_kept_by_hand(group, actor), user, record)


def remove_member(group: Group, user: User, *, actor: Actor) -> None:
    """Works on a group that follows the provider too, until the provider next names the person in it."""
    with changing_deployment(actor) as record:
        leave(_managed(group, actor), user, record)
        standing.review(record, [user.pk])


def followed(group: Group) -> str:
    """The provider's name for the group, if it follows one."""
    return group.provider.name if hasattr(group, "provider") else ""


def join(group: Group, user: User, record: Record) -> None:
    if User.groups.through.objects.get_or_create(user_id=user.pk, group_id=group.pk)[1]:
        record.record("group.joined", group=group.name, person=user.username)


def leave(group: Group, user: User, record: Record) -> None:
    """The caller then reviews the person's standing."""
    if User.groups.through.objects.filter(user_id=user.pk, group_id=group.pk).delete()[0]:
        record.record("group.left", group=group.name, person=user.username)


def _empty(group: Group, record: Record) -> list[int]:
    members = list(User.objects.filter(groups=group).order_by("pk"))
    for member in members:
        leave(group, member, record)
    return [member.pk for member in members]


def _managed(group: Group, actor: Actor) -> Group:
    access.require(actor, None, "admin")
    return access.one(Group.objects.select_related("provider"), pk=group.pk)


def _kept_by_hand(group: Group, actor: Actor) -> Group:
    group = _managed(group, actor)
    if followed(group):
        raise Conflict("provider_group", f"The identity provider decides who is in {group.name}. Add people there.")
    return group


def _require_free(name: str, but: Group | None = None) -> None:
    if taken := Group.objects.filter(name__iexact=name).exclude(pk=but.pk if but else 0).first():
        raise Conflict("name_taken", f"A group is already called {taken.name}.", "name")
