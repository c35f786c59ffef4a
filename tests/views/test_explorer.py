from xml.etree import ElementTree

import pytest

import salab
from salab.views import (
    Bars,
    Chart,
    Drawing,
    Film,
    Line,
    Points,
    Slider,
    explore,
    facts,
    legend,
    note,
)
from salab.views.colours import SUM


def test_scrubbing_draws_without_rendering_again():
    rendered = []

    def render(n):
        rendered.append(n)
        return Film(n, lambda t: note(f"{t} of {n}"), poster=2)

    explorer = explore(render, n=Slider(range(1, 9), 6))
    assert explorer.picture.text == "2 of 6"
    explorer.frame.value = 4
    assert (explorer.picture.text, rendered) == ("4 of 6", [6])
    explorer.inputs["n"].value = 3
    assert (explorer.picture.text, rendered) == ("2 of 3", [6, 3])


def test_errors_are_drawn_in_place_and_pass():
    explorer = explore(lambda n: note(f"{salab.Gemm(n, 1, 1).m // (n - 1)}"), n=Slider(range(3), 2))
    for n, text in ((0, "m is 0, but must be"), (1, "ZeroDivisionError"), (2, "2")):
        explorer.inputs["n"].value = n
        assert text in explorer.picture.text


def test_the_player_shows_only_with_a_film():
    explorer = explore(
        lambda n: Film(salab.Gemm(n, 1, 1).m, lambda t: note("")), n=Slider(range(3), 2)
    )
    player = explorer.widget.children[2].layout
    for n, visibility in ((0, "hidden"), (1, None)):
        explorer.inputs["n"].value = n
        assert (player.display, player.visibility) == (None, visibility)
    assert explorer.play.disabled  # One frame is nothing to play.
    explorer.inputs["n"].value = 2
    assert not explorer.play.disabled


def test_shapes_that_look_alike_share_an_element_and_text_lies_on_top():
    drawing = Drawing()
    drawing.matrix(0, 0, [[1] * 16] * 16, SUM, strong=[[True] + [False] * 15])
    heavy, light = (f'stroke-width="{weight}"' for weight in (1.8, 1))
    html = drawing.picture("").html
    assert (html.count("<path"), html.count("h26v26"), html.count("<text")) == (2, 256, 256)
    assert html.index(light) < html.index(heavy) < html.index("<text")


def test_an_explorer_carries_a_still():
    bundle = explore(lambda n: note(f"n is {n}"), n=Slider(range(3), 1))._repr_mimebundle_()
    assert "n is 1" in bundle["text/html"] and "application/vnd.jupyter.widget-view+json" in bundle


def test_text_stays_text():
    name, drawing = '"><script>$x$', Drawing()
    drawing.matrix(0, 0, [[name]], title=name)
    series = [Bars(name, [1], SUM), Points(name, [0], [1], SUM, names=[name])]
    chart = Chart(name, series, categories=[name], x_label=name).picture()
    for picture in (drawing.picture(name), facts({name: name}), legend({name: SUM}), chart):
        assert "<script>" not in picture.html
        root = ElementTree.fromstring(picture.html.replace("xlink:", ""))
        assert name in "".join(root.itertext())


def test_the_kept_figure_remembers_nothing():
    line = Chart("A", [Line("a", [1, 2], [3, 4], SUM)], x_label="x")
    first = line.picture().html
    Chart("B", [Bars("b", [1e9, 5], SUM)], categories=["p", "q"], y_limits=(0, 7)).picture()
    assert line.picture().html == first


def test_a_chart_saves_by_its_ending(tmp_path):
    chart = Chart("A", [Line("a", [1, 2], [3, 4], SUM)])
    chart.save(tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(salab.SalabError, match=r"one of \.png"):
        chart.save(tmp_path / "a.txt")
