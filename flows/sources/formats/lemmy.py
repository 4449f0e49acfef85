"""Lemmy's views of posts and comments. Each server numbers them in its own way, and the two kinds apart."""

from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format
from flows.sources.json_trees import Record, dig


def _recognises(record: Record) -> bool:
    return "creator" in record and dig(record, "post", "creator_id") is not None


def _adapt(view: Record, _: Record) -> Record:
    creator, post, comment = view["creator"], view["post"], view.get("comment")
    own, thread = comment or post, f"post/{post['id']}"
    # The path runs from 0, through the comments above, to the comment itself.
    above = comment["path"].split(".")[1:-1] if comment else None
    page = creator.get("actor_id") or creator.get("ap_id")
    return {
        "post_id": f"comment/{own['id']}" if comment else thread,
        "author": f"{creator['name']}@{page.split('/')[2]}" if page else creator["name"],
        "is_bot": creator.get("bot_account"),
        "created_at": own.get("published") or own.get("published_at"),
        "title": None if comment else post["name"],
        "text": None if own.get("deleted") or own.get("removed") else own.get("content") or own.get("body"),
        "thread_id": thread,
        "reply_to": comment and (f"comment/{above[-1]}" if above else thread),
        "likes": dig(view, "counts", "score") or own.get("score"),
        "community": dig(view, "community", "name"),
        "url": own.get("ap_id"),
        "profile_url": page,
    }


FORMAT = flat_format(
    "lemmy", _recognises, _adapt, prose.from_markdown, mentions_in_text=True, has_global_ids=False
)
