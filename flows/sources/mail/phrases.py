"""What mail programs, lists and lawyers write around an author's words, as patterns for Polars."""

WROTE = (
    r"(?i:wrote|writes|written|said|says|schrieb|schreibt|geschrieben|[ée?]crit|escribi[óo?]|escriure"
    r"|escreveu|scritto|schreef|geschreven|skrev|skriver|kirjoitti|napisa\S+|naps\S+|pisze|írta|yazdı|scris"
    r"|написа\S+|писа\S+|пишет|έγραψε|menulis|viết|写道|寫道|書きました|작성)"
)
FROM = r"(?:From|Von|De|Van|Da|Od|Fr[åa?]n|Fra|L[ä?]hett[ä?]j[ä?]|Kimden|От|发件人|寄件者|差出人|보낸 사람)"
HEADER = (
    r"(?:Sent|Date|To|Subject|Gesendet|Datum|An|Betreff|Envoy[é?]|Objet|Enviad[oa](?: el| em)?|Fecha|Para"
    r"|Verzonden|Aan|Inviato|Data|Skickat|Sendt|L[ä?]hetetty|Wys[ł?]ano|Odesl[á?]no|Отправлено|Дата|Кому"
    r"|发送时间|日期|送信日時|보낸 날짜)"
)
ORIGINAL = (
    r"(?i:original (?:message|e-?mail)|forwarded (?:message|by)|reply message|urspr[ü?]ngliche nachricht"
    r"|original-nachricht|weitergeleitete nachricht|message (?:d'origine|original|transf[é?]r[é?])"
    r"|mensa(?:je|gem) (?:original|reenviado|encaminhada)|messaggio (?:originale|inoltrato)"
    r"|(?:oorspronkelijk|doorgestuurd) bericht|(?:исходное|пересылаемое) сообщение|原始邮件|邮件原件)"
)
CLOSING = (
    r"(?i:(?:(?:with|my|all|the|very|many|and|best|kind(?:est)?|warm(?:est)?|thanks?|thank you|yours"
    r"|sincerely)[, ]+)*"
    r"(?:regards|wishes|best|cheers|sincerely|yours|thanks?(?: you)?(?: again| in advance)?|hth|br|greetings)"
    r"|(?:mit |viele |beste |liebe |freundliche\S? )*gr[uü?]+(?:[ß?]|ss)(?:en?)?|(?:bien )?cordialement"
    r"|(?:un )?saludos?|atentamente|(?:cordiali )?saluti|abra[ç?]os?|(?:met vriendelijke )?groet(?:en)?"
    r"|mvh|pozdrawiam|с уважением)"
)
# Each of these lines starts a paragraph's worth of a program's words.
FOOTER = (
    r"^\S+(?: at \S+)? mailing list(?: -- .*| https?:.*| \S+ at .*)?$|^(?i:(?:to )?unsubscribe(?::| from"
    r"|,? e-?mail|,? send|.{0,40} visit)|you (?:received|are receiving) this (?:message |e-?mail )?because"
    r"|sent from (?:my |mail for|yahoo|outlook|the .* mailing list)|sent with \S+ ?mail|get outlook for"
    r"|von meinem .* gesendet|envoy[é?] de(?: mon|puis)|enviado d\S+ m[ie]u? |view this message in context"
    r"|(?:groups\.io|yahoo! groups) links|this e-?mail has been (?:checked|scanned)|virus-free\.)"
    r"|(?:was scrubbed|HTML attachment was scrubbed)\.\.\.$"
)
# A disclaimer has several of these, and also names the message.
LEGAL = (
    r"(?i)confiden[tcz]i|privileged|intended (?:only|solely|recipient|for)|addressee|in error|notify"
    r"|prohibited|unauthori[sz]ed|disclos|liability|viruses|legally|the sender|vertraulich|irrt[ü?]mlich"
    r"|adressat|absender|destinat[aá]|vertrouwelijk|geadresseerde"
)
THIS_MESSAGE = r"(?i)(?:this|diese|ce|est[ea]|quest[oa]|dit) (?:e-?mail|mail|me[ns]sa|commun|transm|electr|n)"
