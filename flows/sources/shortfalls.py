"""What a ranking will lack for want of links between posts, said before anyone relies on it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

# Some replies always answer posts from before an export began.
_FEW_FOUND = 0.5


def of_readings(summaries: Iterable[dict[str, Any]]) -> list[str]:
    """The readers' own warnings, and one for each format none of whose posts points at anyone."""
    warnings: dict[str, None] = {}
    posts, referring = Counter[str](), Counter[str]()
    for summary in summaries:
        warnings |= dict.fromkeys(summary.get("warnings", ()))
        posts[summary["format"]] += summary.get("posts", 0)
        referring[summary["format"]] += summary.get("referring", 0)
    return [
        *warnings,
        *(_no_links(name, count) for name, count in posts.items() if count and not referring[name]),
    ]


def _no_links(format_name: str, posts: int) -> str:
    hint = " If a column tells what a post answers, name it as reply_to under [input.columns]."
    return (
        f"None of the {posts:,} posts read as {format_name} is a reply, repost, quote or mention, so the "
        f"ranking cannot see who answers whom in them.{hint if format_name.startswith('table') else ''}"
    )


def of_replies(replies: int, found: int) -> list[str]:
    """`found` of the `replies` have a known parent, or name whom they answer."""
    if found >= _FEW_FOUND * replies:
        return []
    return [
        f"Only {found:,} of {replies:,} replies answer a post that is in the input, so the others credit "
        "nobody. Add the files with the posts that they answer, or check that reply_to holds the same kind "
        "of id as post_id."
    ]
