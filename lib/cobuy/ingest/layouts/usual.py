"""The names that shops usually give their columns.

Each role has tiers of regular expressions, which match a whole `plain` name. An earlier tier is more specific.
"""

_ITEM = (
    "item itemid productid articleid movieid bookid prodid itemsid productsid itemids productids",
    "sku skuid productsku itemsku variantsku stockcode asin itemno itemnumber itemcode productcode productno "
    "productnumber articleno articlenumber",
    "product article variantid",
)
_TITLE = "title producttitle itemtitle productname itemname prodname movietitle"
_DESCRIPTION = "description productdescription itemdescription"
_PRICE = ("unitprice priceperunit", "price", "(item|product|variant|sales?|selling|retail|regular|list)price")
_SALE = "(transaction|txn|order|purchase|invoice|receipt|sales?|checkout)"
_ID = "(id|no|nr|num|number|ref|reference|code|key|uuid)"
LOOSE_ORDER = f"(txn|purchase|sales?|checkout|bill|ticket){_ID}"
SESSION = "usersession sessionid session"

LOG = {
    "user": (
        "user userid customerid buyerid shopperid memberid reviewerid custid uid customerno customernumber "
        "customeruniqueid",
        "clientid",
        "customer client buyer shopper username accountid",
        "(customer|cust|client|user|household|member|loyalty(card)?)(id|no|nr|number|code|key|uuid) household",
    ),
    "email": ("(customer|user|buyer|billing|contact|client)?e?mail(address)? emailbilling",),
    "anonymous_id": (
        "anonymousid anonid visitorid visitor fullvisitorid userpseudoid cookieid browserid",
        "clientid",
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
        f"{_SALE}+(timestamp|datetime|ts)(utc)?",
        "time invoicedate orderdate ordertime orderedat purchasedate purchasetime purchasedat transactiondate "
        "transactiontime tdat",
        "createdat eventdate",
        "date dt",
    ),
    "basket": (
        "basket basketid orderid transactionid invoiceno invoiceid invoice invoicenumber receiptid",
        "order ordernumber orderno transaction",
        f"(sales|customer|web|shop)?(order|transaction|invoice|receipt|basket){_ID} ordername receipt incrementid",
        LOOSE_ORDER,
        SESSION,
    ),
    "line": ("(order|invoice)?line(item)?(id|no|number) orderitemid occurrence", "eventid messageid"),
    "quantity": (
        "quantity qty",
        "units orderquantity itemquantity productquantity quantityordered",
        "(line|item|lineitem|product|order)(qty|quantity) (qty|quantity|units)(ordered|purchased|sold)",
    ),
    "rating": ("rating stars starrating", "overall"),
    "status": (
        f"({_SALE}|financial|payment|fulfill?ment|line|item|refund|return|post)*status(name)? "
        f"({_SALE}|payment)+state",
    ),
    "canceled": (
        "(order)?(is)?(cancell?ed|voided) is(refunded|returned) (order)?(cancell?ed|voided)(at|on|date) "
        "cancel(l?ation)?date returned(at|on)",
    ),
    "returned": (
        "(item)?(refunded|returned|cancell?ed)(qty|quantity) (qty|quantity)(refunded|returned|cancell?ed)",
    ),
    "title": (*_TITLE.split(), *_DESCRIPTION.split()),
    "price": _PRICE,
}
LOG_FEATURE = r"(item|product)?(brand|(sub)?category|genres?)(id|code|name|\d)?"

CATALOG = {
    "item": (_ITEM[0], f"id {_ITEM[1]}", _ITEM[2]),
    "title": (*_TITLE.split(), "name", *_DESCRIPTION.split()),
    "stock": (
        "instock isinstock available isavailable availability stockstatus",
        "stock inventory stockquantity stockqty stocklevel inventoryquantity quantityavailable "
        "variantinventoryqty onhand",
    ),
    "status": (
        "(product|item|post|listing|publish|publication)?status (catalog)?visibility "
        "(product)?(is)?(published|active|enabled|visible|hidden|draft|archived|deleted|discontinued|disabled)",
    ),
    "price": _PRICE,
    "created": ("created(at|on|date)? creation(timestamp|time|date) date(created|added) added(at|on)?",),
    "vector": (".*(embeddings?|vector) emb vec",),
}
