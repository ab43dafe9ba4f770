"""links.py ROOT: checks that each relative link in the manual leads to a file, and to a heading if
it names one, and that the README's contents have every page."""

import re
import sys
from pathlib import Path


def prose_of(page):
    """The page with its code blocks blank, so that lines keep their numbers."""
    text = page.read_text(encoding="utf-8")
    return re.sub(r"(?ms)^```.*?^```", lambda block: "\n" * block[0].count("\n"), text)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    anchors = set()
    for heading in re.findall(r"(?m)^#+ (.*)", prose_of(page)):
        anchor = stem = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{stem}-{repeats}"
        anchors.add(anchor)
    return anchors


def links_of(page):
    """Yields the line, file and anchor of each relative link and image."""
    for number, line in enumerate(prose_of(page).split("\n"), 1):
        for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]*`", "", line)):
            if not re.match(r"[a-z]+:", link):
                name, _, anchor = link.partition("#")
                yield number, (page.parent / name).resolve() if name else page, anchor


def faults_in(root):
    readme = root / "README.md"
    pages = [root / "CHANGELOG.md", *sorted(root.glob("docs/*.md"))]
    for page in [readme, *pages]:
        for number, target, anchor in links_of(page):
            if not target.exists():
                yield f"{page}:{number}: there is no {target}"
            elif anchor and anchor not in anchors_of(target):
                yield f"{page}:{number}: {target.name} has no heading #{anchor}"

    contents = prose_of(readme).split("\n").index("## Manual")
    listed = {target for number, target, _ in links_of(readme) if number > contents}
    for page in pages:
        if page not in listed:
            yield f"{readme}: the contents leave out {page.name}"


sys.exit("\n".join(faults_in(Path(sys.argv[1]).resolve())) or 0)
