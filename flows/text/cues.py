"""What a post's text shows of its part in a conversation: its length, a question, thanks, a link."""

import polars as pl

# Word beginnings in some twenty languages. Scripts without spaces have no word boundary to match.
_THANKS = (
    r"(?i)(?:^|[^\pL])(?:thank|thx|tysm|ty(?:$|[^\pL])|cheers|appreciate|gr[aà]ci[ae]s|merci|danke|bedankt"
    r"|dank je|grazie|obrigad|valeu|tack(?:$|[^\pL])|takk|kiitos|dzięk|děkuj|köszön|mulțumesc|teşekkür"
    r"|terima kasih|cảm ơn|спасибо|благодар|дякую|ευχαριστ|شكر|תודה|धन्यवाद)"
    r"|谢谢|感谢|多谢|謝謝|感謝|ありがと|감사|고맙|ขอบคุณ"
)
# A question mark inside a link is followed by more of the link.
_QUESTION = r"\?(?:$|[^\w=&])|[？؟¿]"


def of(text: pl.Expr, is_question: pl.Expr) -> dict[str, pl.Expr]:
    """The columns of CUES. `is_question` is the source's own mark, or null."""
    return {
        "length": text.str.len_bytes(),
        "asks": is_question.fill_null(text.str.contains(_QUESTION)),
        "thanks": text.str.contains(_THANKS),
        "has_link": text.str.contains("://", literal=True),
        "is_marked": is_question.is_not_null(),
    }
