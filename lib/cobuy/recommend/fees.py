"""Which items are no products: postage, fees, discounts and accounting entries.

A name must be such a term as a whole, so a carriage clock is a product. Some terms can also be a product's whole
title, as of a book called "Delivery", and need a second sign.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F

from cobuy.tables import ITEM

_SERVICE = (
    "standard|express|expedited|economy|priority|next day|same day|day|days|business|working|saturday|ground|"
    "flat|rate|tracked|signed|st class|nd class|first class|second class|domestic|international|worldwide|"
    "uk|eu|us|usa|europe|local|additional|extra|return|dotcom|amazon|ebay|royal mail|ups|usps|fedex|dhl|dpd"
)
_TRANSPORT = "postage|shipping|delivery|carriage|freight|courier"
_REASON = (
    f"{_TRANSPORT}|{_SERVICE}|and|handling|packing|packaging|bank|card|credit card|payment|paypal|transaction|"
    "processing|service|restocking|booking|late|small order|minimum order|order|cod|cash on delivery|admin|"
    "convenience|setup|rush|fuel|customs|import|bag|recycling|environmental|cancellation|platform"
)
_CERTAIN = (
    rf"(({_SERVICE}|free) )*(postage|shipping)( (and|{_SERVICE}|handling|packing|packaging))*",
    rf"(({_SERVICE}) )+({_TRANSPORT})( ({_SERVICE}))*",
    rf"({_TRANSPORT})( (and|{_SERVICE}|handling|packing|costs?|insurance|protection|upgrade|discount|refund))+",
    rf"(({_REASON}) )+(fees?|surcharges?)|surcharges?|fees",
    rf"(({_REASON}) )*({_TRANSPORT}|handling|packing|bank|service|additional) charges?",
    r"(ups|usps|fedex|dhl|dpd|royal mail)( (" + _SERVICE + r"|mail))+",
    r"(\S+ ){0,2}(package|shipping) protection( by \S+)?|post and pack(ag)?ing",
    r"(adjust )?bad debt|(manual|price|order|stock|balance|rounding|tax) (adjustment|correction)s?",
    r"(sales|value added) tax|(order|cart|manual|staff) discount|(bottle|container) deposit",
    # German, French, Spanish, Portuguese, Italian, Dutch and Swedish
    r"(standard ?|express ?)?versand(kosten(pauschale)?)?|(nachnahme|bearbeitungs|zahlungs)gebühr(en)?",
    r"frais d(e port|e livraison|e service| envoi| expédition)|(gastos|costos?|costes?) de env[ií]o",
    r"taxa de entrega|spese di spedizione|verzendkosten|fraktkostnad",
)
_DOUBTFUL = (
    rf"((special|free|home|overnight) )?({_TRANSPORT})|post|handling|packing|p( and)? p|s( and)? h",
    r"manual|samples?|discounts?|coupon|adjustments?|rounding|refund|misc(ellaneous)?|tips?|gratuity|tax|vat|duty",
    r"(\S+ ){0,2}(fees?|commission)|charges?|deposit|insurance|donation",
    r"porto|pfand|rabatt|livraison|remise|env[ií]o|frete|portes|spedizione|verzending|frakt",
)
_TELLING_ID = (
    rf"(.* )?({_TRANSPORT}|ship|shp|del|dlv|frt|post|fees?|charges?|adj|disc|tax|misc|versand)( .*)?"
)
SERVICE_CATEGORY = rf"(?i)^({_TRANSPORT}|services?|fees?|charges?|non.?(stock|inventory|product))$"
_COMMON = 20  # times the mean item's sales


def is_fee(has_numbered_ids: bool, is_mostly_described: bool, mean_sales: float) -> Column:
    """The arguments are about the shop.

    It reads an item's id, `title` and `sales`, whether it is `described` by features, whether one of those
    calls it a `service`, and the columns of `as_words`.
    """
    title, code = F.col("title"), F.col(ITEM)
    name, code_words = F.col("name_words"), F.col("code_words")
    is_certain = _is_any(name, *_CERTAIN) | (_is_any(code_words, *_CERTAIN) & ~code.rlike(r"\d"))
    # Among stock numbers, someone typed C2 for carriage or M for manual.
    is_typed = F.lit(has_numbered_ids) & ~code.rlike(r"\d\d") & name.startswith(F.substring(code_words, 1, 1))
    is_typed &= code_words != ""
    has_telling_id = _is_any(code_words, _TELLING_ID) & (code_words != name)
    stands_out = ~F.col("described") & (F.lit(is_mostly_described) | (F.col("sales") > _COMMON * mean_sales))
    is_work = F.coalesce(title, code).rlike(r"\((18|19|20)\d\d\)\s*$")  # a film or a book, with its year
    has_second_sign = is_typed | has_telling_id | stands_out | F.col("service")
    return ~is_work & (is_certain | (_is_any(name, *_DOUBTFUL) & has_second_sign))


def as_words() -> dict[str, Column]:
    return {"name_words": _words(F.coalesce("title", ITEM)), "code_words": _words(F.col(ITEM))}


def _words(text: Column) -> Column:
    """In lower case, without numbers, punctuation and remarks in parentheses."""
    spelled = F.replace(F.lower(text), F.lit("&"), F.lit(" and "))
    return F.trim(F.regexp_replace(spelled, r"(?:\([^()]*+\)|\P{L})++", " "))


def _is_any(words: Column, *patterns: str) -> Column:
    # No term is long, and a long text could exhaust the stack of Java's matcher.
    return (F.length(words) <= 60) & words.rlike(f"^({'|'.join(patterns)})$")
