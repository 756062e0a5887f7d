"""Renders Markdown with two independent renderers and says what is live in the result.

Reads a JSON list of documents on standard input. Writes, for each, a list of `[renderer, kind, detail]`.
"""

import json
import re
import sys
import unicodedata
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from markdown_it import MarkdownIt

MENTION = re.compile(r"(?<![A-Za-z0-9_])@[A-Za-z0-9]")
REFERENCE = re.compile(r"(?:#|(?<![A-Za-z0-9])[Gg][Hh]-)[0-9]+(?![A-Za-z0-9_])")
RAW_HTML = "<!-- raw HTML omitted -->"
DIRECTION_CONTROLS = "\u200e\u200f\u061c\u2066\u2067\u2068\u2069"
APPENDED = "Appended paragraph"

markdown_it = MarkdownIt("gfm-like", {"maxNesting": 200})
# GitHub does not link a bare `example.com`, and `setup.py` is such a name.
markdown_it.linkify.set({"fuzzy_link": False})
markdown_it.validateLink = lambda _url: True
for rule in ("html_block", "html_inline"):
    markdown_it.add_render_rule(rule, lambda *_: RAW_HTML)


def github(text):
    extensions = ["table", "autolink", "strikethrough", "tasklist"]
    return cmarkgfm.markdown_to_html_with_extensions(
        text, Options.CMARK_OPT_FOOTNOTES, extensions
    )


class Page(HTMLParser):
    """Collects what is live. Like GitHub, it looks for mentions in text outside code and links."""

    def __init__(self, html, notifies):
        super().__init__()
        self.live = [["html", ""]] if RAW_HTML in html else []
        self.notifies = notifies
        self.inert = 0
        self.in_code = 0
        self.open_isolates = 0
        self.feed(html)
        self.close()
        self.end_line()

    def end_line(self):
        if self.open_isolates:
            self.live.append(["control", "an isolate is left open"])
        self.open_isolates = 0

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.inert += tag in ("code", "a")
        self.in_code += tag == "code"
        if tag in ("p", "br", "li", "th", "td", "pre"):
            self.end_line()
        if tag == "img":
            self.live.append(["image", attrs["src"]])
        if tag == "a" and not any(name.startswith("data-footnote") for name in attrs):
            self.live.append(["link", attrs["href"]])
        if attrs.get("title"):
            self.live.append(["title", attrs["title"]])
        if re.fullmatch("language-(suggestion|mermaid|math)", attrs.get("class", "")):
            self.live.append(["fence", attrs["class"]])

    def handle_endtag(self, tag):
        self.inert -= tag in ("code", "a")
        self.in_code -= tag == "code"

    def handle_data(self, data):
        for c in data:
            control = unicodedata.category(c) == "Cc" and c not in "\t\n"
            reorders_code = self.in_code and c in DIRECTION_CONTROLS
            if c in "\u2066\u2067\u2068":
                self.open_isolates += 1
            elif c == "\u2069":
                self.open_isolates = max(self.open_isolates - 1, 0)
            if control or reorders_code or c in "\u202e\u200b\U000e0041":
                self.live.append(["control", f"U+{ord(c):04X}"])
        if self.notifies and not self.inert:
            self.live += [["mention", found] for found in MENTION.findall(data)]
            self.live += [["reference", found] for found in REFERENCE.findall(data)]


def live(text):
    found = []
    for name, render in (("cmark-gfm", github), ("markdown-it", markdown_it.render)):
        html = render(f"{text}\n\n{APPENDED}\n")
        found += [[name, *item] for item in Page(html, notifies=render is github).live]
        if f"<p>{APPENDED}</p>" not in html:
            found.append([name, "unclosed", ""])
    return found


json.dump([live(text) for text in json.load(sys.stdin.buffer)], sys.stdout)
