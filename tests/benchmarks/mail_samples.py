"""An invented mailing list, and the plain loop that the mail reader is timed against."""

import base64
import mailbox
import random
from email.header import decode_header, make_header
from email.utils import formatdate, parseaddr, parsedate_to_datetime
from textwrap import fill, indent

_FOOTER = "_" * 47 + "\norgans mailing list\norgans@example.org\nhttps://example.org/listinfo/organs\n"
_ATTACHMENT = base64.encodebytes(bytes(range(256)) * 40).decode()


def mbox(path, posts):
    """Threads of five, with quotations, signatures and footers. A fifth have HTML too, and some a file."""
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubdgklmnprst", k=rng.randint(2, 8))) for _ in range(5000)]
    paragraphs = [fill(" ".join(rng.choices(words, k=35)).capitalize() + ".", 72) for _ in range(5000)]
    with path.open("w") as file:
        earlier, quoted = [], ""
        for number in range(posts):
            if number % 5 == 0:
                earlier, quoted, subject = [], "", " ".join(rng.choices(words, k=5))
            user = rng.randrange(2000)
            name, address = f"{words[user]} {words[-user]}".title(), f"user{user}@example.net"
            date = formatdate(1_600_000_000 + 300 * number)
            own = "\n\n".join(rng.choices(paragraphs, k=2))
            body = f"{own}\n\nBest regards,\n{name}\n\n{quoted}\n-- \n{name}\nSt Example's\n"
            headers = [
                f"From {address} Mon Mar  4 10:00:00 2024",
                f"Received: from mail.example.net by example.org; {date}",
                f"From: {name} <{address}>\nTo: organs@example.org\nDate: {date}",
                f"Subject: {'Re: ' * bool(earlier)}[organs] {subject}\nMessage-ID: <{number}@example.net>",
                "List-Id: Organs <organs.example.org>\nMIME-Version: 1.0",
            ]
            if earlier:
                headers += [f"In-Reply-To: {earlier[-1]}", "References: " + "\n ".join(earlier)]
            file.write("\n".join([*headers, _content(body + _FOOTER, number), ""]))
            earlier.append(f"<{number}@example.net>")
            quoted = f"On {date}, {name} <{address}> wrote:\n{indent(body, '> ', bool)}"


def _content(text, number):
    plain = f"Content-Type: text/plain; charset=utf-8\n\n{text}"
    if number % 50 == 1:
        kind, other = "mixed", f"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\n{_ATTACHMENT}"
    elif number % 5 == 2:
        kind, other = "alternative", f"Content-Type: text/html; charset=utf-8\n\n<div>{text}</div>"
    else:
        return plain
    return f"Content-Type: multipart/{kind}; boundary=b\n\n--b\n{plain}\n--b\n{other}\n--b--\n"


def plain_loop(path):
    """The same headers and the decoded text, from which nothing is removed."""
    rows = []
    for mail in mailbox.mbox(path, create=False):
        part = next(part for part in mail.walk() if part.get_content_type() == "text/plain")
        text = part.get_payload(decode=True).decode(part.get_content_charset("utf-8"), "replace")
        name, address = parseaddr(mail["from"])
        name, subject = (str(make_header(decode_header(value))) for value in (name, mail["subject"]))
        others = ("message-id", "in-reply-to", "references", "list-id", "archived-at", "auto-submitted")
        time = parsedate_to_datetime(mail["date"])
        rows.append((address.lower(), name, time, subject, text, *map(mail.get, others)))
    return rows
