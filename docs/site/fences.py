"""A MkDocs hook. The tests read a label after a fence's language, which Python-Markdown cannot parse."""

import re


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"^(```\w+) .*$", r"\1", markdown, flags=re.MULTILINE)
