"""Which column holds what: by the settings, or else by the names that shops usually give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from cobuy.config.inputs import InputSettings
from cobuy.errors import CobuyError

Roles = dict[str, str]
FEATURE = "feature "  # the start of a role, before the feature's name

_ITEM = (
    "item itemid productid articleid movieid bookid prodid itemsid productsid itemids productids",
    "sku skuid productsku itemsku variantsku stockcode asin itemno itemnumber itemcode productcode productno "
    "productnumber articleno articlenumber",
    "product article variantid",
)
_TITLE = "title producttitle itemtitle productname itemname prodname movietitle"
_DESCRIPTION = "description productdescription itemdescription"

# Each role's names, in tiers. The first tier with a match wins, and two matches in it are ambiguous.
_LOG = {
    "user": (
        "user userid visitorid customerid clientid buyerid shopperid memberid reviewerid custid uid "
        "customerno customernumber",
        "customer visitor client buyer shopper username accountid",
        "email customeremail useremail",
    ),
    "item": _ITEM,
    "event": (
        "event eventtype eventname behavior behaviortype behaviour behaviourtype interactiontype actiontype",
        "action interaction activity activitytype transactiontype",
        "type",
    ),
    "timestamp": (
        "timestamp eventtimestamp eventtime datetime eventdatetime ts eventts unixtime unixtimestamp epoch "
        "timestampms timestamputc occurredat unixreviewtime",
        "time invoicedate orderdate ordertime orderedat orderdatetime ordertimestamp purchasedate "
        "purchasetime purchasedat transactiondate transactiontime tdat",
        "createdat eventdate",
        "date dt",
    ),
    "basket": (
        "basket basketid orderid transactionid invoiceno invoiceid invoice invoicenumber receiptid",
        "order ordernumber orderno transaction",
        "usersession sessionid session",
    ),
    "quantity": ("quantity qty", "units orderquantity itemquantity productquantity quantityordered"),
    "rating": ("rating stars starrating", "overall"),
    "title": (*_TITLE.split(), *_DESCRIPTION.split()),
}
_LOG_FEATURE = re.compile(r"(item|product)?(brand|(sub)?category|genres?)(id|code|name|\d)?")

# Exports whose columns would be ambiguous by name alone, each known by one telltale column.
_EXPORTS = {
    "userpseudoid": {"user": "userpseudoid", "item": "itemsitemid", "basket": "ecommercetransactionid"},
    "lineitemsku": {
        "user": "email",
        "item": "lineitemsku",
        "status": "financialstatus",
        "canceled": "cancelledat",
        "timestamp": "createdat",
        "basket": "name",
        "quantity": "lineitemquantity",
        "title": "lineitemname",
    },
}

_CATALOG = {
    "item": (_ITEM[0], f"id {_ITEM[1]}", _ITEM[2]),
    "title": (*_TITLE.split(), "name", *_DESCRIPTION.split()),
    "stock": (
        "instock isinstock available isavailable availability stockstatus",
        "stock inventory stockquantity stockqty stocklevel inventoryquantity quantityavailable "
        "variantinventoryqty onhand",
    ),
}


@cache
def plain(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Vocabulary:
    """What to look for among a file's columns, and the sections of the settings that say more."""

    usual: Mapping[str, Sequence[str]]
    required: tuple[str, ...]
    given: Mapping[str, str]
    section: str
    format_section: str
    features: Sequence[str] | None = None
    exports: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    _found: dict[tuple, Roles] = field(default_factory=dict)

    @classmethod
    def of_log(cls, settings: InputSettings) -> "Vocabulary":
        given = settings.columns.model_dump(exclude={"features"}, exclude_none=True)
        return cls(_LOG, ("user", "item"), given, "columns", "input", settings.columns.features, _EXPORTS)

    @classmethod
    def of_catalog(cls, settings: InputSettings) -> "Vocabulary":
        given = settings.catalog.model_dump(include=set(_CATALOG), exclude_none=True)
        return cls(_CATALOG, ("item",), given, "catalog", "catalog")

    @property
    def is_log(self) -> bool:
        return "user" in self.required

    def recognized(self, names: Sequence[str]) -> int:
        """How many of the required columns are among these names."""
        return sum(bool(self._matches(role, names)) for role in self.required)

    def is_satisfied(self, names: Sequence[str]) -> bool:
        """Whether the required columns and those that the settings name are all among these names."""
        return all(self._matches(role, names) for role in self.usual if self._needs(role))

    def _needs(self, role: str) -> bool:
        return role in self.required or self.given.get(role, "none") not in ("none", "")

    def roles(self, where: str, names: Sequence[str], partitions: Sequence[str] = ()) -> Roles:
        """Each role's column. A folder's partition columns serve only where the file has no match."""
        key = (tuple(names), tuple(partitions))
        if key not in self._found:  # a folder may hold thousands of files with one header
            self._found[key] = self._roles(where, names, partitions)
        return self._found[key]

    def _roles(self, where: str, names: Sequence[str], partitions: Sequence[str]) -> Roles:
        roles: Roles = {}
        for role in sorted(self.usual, key=lambda role: role not in self.given):
            found = self._matches(role, names) or self._matches(role, partitions)
            found = [name for name in found if role in self.given or name not in roles.values()]
            if len(found) > len(set(found)) and role != "title":
                raise CobuyError(f"{where} has two columns named {found[0]}. Rename or remove one.")
            if len(found) > 1 and role != "title":
                raise CobuyError(
                    f"{where} has more than one possible {role} column: {' and '.join(found)}. "
                    f"Choose with --set {self.section}.{role}={found[0]}."
                )
            if found:
                roles[role] = found[0]
            elif self._needs(role):
                raise CobuyError(self._missing(where, role, names))
        return roles | self._extras(where, names, roles) if self.is_log else roles

    def _matches(self, role: str, names: Sequence[str]) -> list[str]:
        if role in self.given:
            wanted = self.given[role]
            in_map = any(name.endswith(".*") and wanted.startswith(name[:-1]) for name in names)
            return [wanted] if in_map else named(wanted, names)
        if exported := self._exported(role, names):
            return exported
        for depth in (str, lambda name: name.rpartition(".")[2]):
            for tier in self.usual[role]:
                if found := [name for name in names if plain(depth(name)) in tier.split()]:
                    return found
        return []

    def _exported(self, role: str, names: Sequence[str]) -> list[str]:
        present = set(map(plain, names))
        wanted = [export.get(role) for mark, export in self.exports.items() if mark in present]
        return [name for name in names if plain(name) in wanted]

    def _extras(self, where: str, names: Sequence[str], roles: Roles) -> Roles:
        """An order's state, a date that is apart from its time of day, and the item's features."""
        free = [name for name in names if name not in roles.values()]
        extras = {role: name for role in ("status", "canceled") for name in self._exported(role, names)}
        if plain(roles.get("timestamp", "")).endswith("time"):
            day = plain(roles["timestamp"]).removesuffix("time") + "date"
            extras |= {"date": found[0]} if (found := named(day, free)) else {}
        if self.features is None:
            # device.category describes no item, though items.category does.
            beside = [name for name in free if name.rpartition(".")[0] == roles["item"].rpartition(".")[0]]
            features = [name for name in beside if _LOG_FEATURE.fullmatch(plain(name.rpartition(".")[2]))]
        else:
            features = [require(where, name, names, "columns.features") for name in self.features]
        return extras | {FEATURE + name.rpartition(".")[2]: name for name in features}

    def _missing(self, where: str, role: str, names: Sequence[str]) -> str:
        what = f"column {self.given[role]}" if role in self.given else f"{role} column"
        message = f"{where} has no {what}. Its columns are {listed(names)}. "
        message += f"Name one with --set {self.section}.{role}=NAME."
        if any(name.strip().isdigit() for name in names):
            example = "user,item,..." if self.is_log else "item,title,..."
            message += f" If it has no header row, name all with --set {self.format_section}.header={example}"
        return message


def named(wanted: str, names: Sequence[str]) -> list[str]:
    """The columns of this name: spelled exactly so, or else in any case."""
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if plain(name) and plain(name) == plain(wanted)]


def require(where: str, wanted: str, names: Sequence[str], setting: str) -> str:
    if found := named(wanted, names):
        return found[0]
    raise CobuyError(
        f"{where} has no column {wanted}, which {setting} names. Its columns are {listed(names)}."
    )


def listed(names: Sequence[str], most: int = 30) -> str:
    shown = ", ".join(name[:200] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
