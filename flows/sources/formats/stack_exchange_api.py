"""The Stack Exchange API's questions, answers and comments, under the ids that the dump's reader gives."""

from flows.sources import prose
from flows.sources.formats.flat_posts import flat_format
from flows.sources.json_trees import Record, dig


def _recognises(record: Record) -> bool:
    return (
        "creation_date" in record and "owner" in record and ("question_id" in record or "post_id" in record)
    )


def _adapt(item: Record, _: Record) -> Record:
    is_comment, is_answer = "comment_id" in item, "answer_id" in item
    is_question = not (is_comment or is_answer) and item.get("post_type") != "answer"
    own_id = item.get("answer_id") or item.get("question_id") or item["post_id"]
    answered = dig(item, "reply_to_user", "user_id")
    return {
        "post_id": f"c{item['comment_id']}" if is_comment else own_id,
        "author": dig(item, "owner", "user_id"),
        "author_name": dig(item, "owner", "display_name"),
        "created_at": item["creation_date"],
        # The title is escaped as the body is.
        "text": f"<p>{item.get('title', '') if is_question else ''}</p>{item.get('body', '')}",
        "thread_id": item.get("question_id"),
        "reply_to": item["post_id"] if is_comment else item.get("question_id") if is_answer else None,
        "mentions": answered and [str(answered)],
        "hashtags": item.get("tags") if is_question else None,
        "likes": item.get("score"),
        "is_question": None if is_comment else is_question,
        "is_accepted": item.get("is_accepted"),
        "url": item.get("link"),
        "profile_url": dig(item, "owner", "link"),
    }


FORMAT = flat_format("stack exchange api", _recognises, _adapt, prose.from_html, has_global_ids=False)
