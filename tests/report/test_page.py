import csv
import io
import json
import shutil
import subprocess
from html.parser import HTMLParser

import networkx as nx
import pytest

import planner
from planner.report.layers import draw

HOSTILE = '=1+1</title></text><script>alert("x")</script>[bold]\x1b[31m'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, kind):
        return sum(kind in attributes.get("class", "").split() for _, attributes in self.elements)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The example graph, with markup for the names of its function, two values and a layout."""
    text = planner.load("models/custom/conv_block.json").source.text
    for name in ("conv_block", "image", "features", "NHWC"):
        text = text.replace(f'"{name}"', json.dumps(f"{HOSTILE}{name}"))
    path = tmp_path_factory.mktemp("hostile") / "graph.json"
    path.write_text(text)
    return path


def test_the_page_draws_every_value_and_conversion_and_fetches_nothing():
    plan = planner.plan(planner.load("models/custom/conv_block.json"))
    page = Page(planner.html_report(plan))
    assert (page.count("value"), page.count("conversion"), page.count("busiest")) == (5, 2, 1)
    assert '"option": "matrix-unit"' in page.text
    assert '"name": "matrix-unit"' in page.text
    links = [a[key] for _, a in page.elements for key in ("href", "src") if key in a]
    assert links
    assert {link[1:] for link in links} <= {a.get("id") for _, a in page.elements}


def test_edges_pass_through_loops_and_branches():
    page = Page(planner.html_report(planner.plan(planner.load("models/ascend/column_sums.json"))))
    assert (page.count("node"), page.count("edge"), page.count("back")) == (9, 11, 1)


def test_names_stay_text_in_the_page(hostile):
    page = Page(planner.html_report(planner.plan(planner.load(hostile))))
    assert "script" not in {tag for tag, _ in page.elements}
    assert '<script>alert("x")</script>[bold]\\x1b[31mfeatures' in page.text


@pytest.mark.parametrize(
    "command", [("plan",), ("explain",), ("alternatives",), ("whatif", "--without", "matrix-unit")]
)
def test_names_stay_text_on_a_terminal(cli, hostile, command):
    status, out, _ = cli(*command, hostile)
    assert (status, "[bold]" in out, "\x1b" in out) == (0, True, False)


def test_names_stay_text_in_a_message(cli, hostile):
    err = cli("plan", hostile, "--pin", "joined=none").err
    assert ("[bold]\\x1b" in err, "\x1b" in err) == (True, False)


def test_names_stay_text_in_a_sheet(hostile):
    sheet = planner.study_csv(planner.whatif(hostile, without=["matrix-unit"]))
    assert list(csv.DictReader(io.StringIO(sheet)))[-1]["note"].startswith("'=1+1")


@pytest.mark.parametrize("seed", range(5))
def test_a_drawing_runs_downwards_and_nothing_overlaps(seed):
    graph = nx.gnp_random_graph(25, 0.08, seed=seed, directed=True)
    widths = {node: 40 + 7 * node for node in graph}
    drawing = draw(graph, widths)
    assert set(drawing.routes) == set(graph.edges)
    for (a, b), route in drawing.routes.items():
        assert {route[0], route[-1]} == {drawing.places[a], drawing.places[b]}
        assert [row for _, row in route] == list(range(route[0][1], route[-1][1] + 1))
        assert route[0] == drawing.places[a] or nx.has_path(graph, b, a)
    for a in graph:
        for b in range(a):
            (xa, row_a), (xb, row_b) = drawing.places[a], drawing.places[b]
            assert row_a != row_b or abs(xa - xb) > (widths[a] + widths[b]) / 2


def test_chromium_opens_the_report(cli, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    report, picture = tmp_path / "report.html", tmp_path / "report.png"
    assert cli("report", "models/ascend/fp4_dequant.pto", "-o", report).status == 0
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr"]
    flags += ["--dump-dom", f"--screenshot={picture}", "--window-size=1400,900"]
    finished = subprocess.run(
        [browser, *flags, report.as_uri()], capture_output=True, text=True, check=True, timeout=120
    )
    assert ":CONSOLE" not in finished.stderr
    shown = Page(finished.stdout)
    assert shown.count("node") == Page(report.read_text()).count("node") > 0
    from matplotlib.image import imread

    pixels = imread(picture)[..., :3]
    assert (pixels.max(axis=2) - pixels.min(axis=2) > 0.15).mean() > 0.01, "nothing is in colour"
