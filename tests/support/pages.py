"""The tags and texts of an HTML page."""

from html.parser import HTMLParser

HOSTILE = "<script>x</script> | `a` ``b`` *c* [bold]d[/] \\ &amp; {{ 1 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]
