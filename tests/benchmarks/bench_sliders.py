"""From a control to its picture, in JupyterLab in Chromium, by the browser's own clock."""

import random
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import nbformat
from nbformat.v4 import new_code_cell

from salab.course.build import notebook
from salab.course.syllabus import LABS
from salab.datasets import BUNDLE
from tests.benchmarks.timing import Row
from tests.browser.jupyterlab import controls, jupyterlab

WITH_PEER = f"""
import sys, salab.views
sys.path.append({str(BUNDLE)!r})
from tests.benchmarks.matplotlib_peer import explore_twice
salab.views.explore = explore_twice
"""

# Moves a control one step. Gives the seconds until the new picture has been laid out, and until
# the browser starts the frame that paints it; or null if the control or picture stays as it was.
STEP = """([control, root, up]) => new Promise(resolve => {
  const shown = () =>
    root.querySelector('img')?.src ?? root.querySelector('.salab-picture')?.innerHTML;
  const before = shown(), start = performance.now();
  const finish = value => { observer.disconnect(); resolve(value); };
  const observer = new MutationObserver(async () => {
    if (!shown() || shown() === before) return;
    observer.disconnect();
    await root.querySelector('img')?.decode().catch(() => {});
    root.getBoundingClientRect();
    const since = () => (performance.now() - start) / 1000, laidOut = since();
    requestAnimationFrame(() => finish([laidOut, since()]));
  });
  observer.observe(root, {childList: true, subtree: true, attributes: true});
  setTimeout(() => finish(null), 4000);
  const handle = control.querySelector('.noUi-handle'), menu = control.querySelector('select');
  const buttons = [...control.querySelectorAll('button')];
  if (handle) {
    const value = handle.ariaValueNow;
    handle.dispatchEvent(new KeyboardEvent('keydown', {key: up ? 'ArrowRight' : 'ArrowLeft'}));
    if (handle.ariaValueNow === value) finish(null);
  } else if (menu?.options[menu.selectedIndex + (up ? 1 : -1)]) {
    menu.selectedIndex += up ? 1 : -1;
    menu.dispatchEvent(new Event('change', {bubbles: true}));
  } else {
    const at = buttons.findIndex(button => button.classList.contains('mod-active'));
    (buttons[at + (up ? 1 : -1)] ?? control.querySelector('[type=checkbox]'))?.click()
    if (!buttons[at + (up ? 1 : -1)] && !control.querySelector('[type=checkbox]')) finish(null);
  }
})"""

# Plays for five seconds. Gives the mean time between pictures, and how long they go on after.
PLAY = """async root => {
  const times = [], wait = ms => new Promise(done => setTimeout(done, ms));
  new MutationObserver(() => times.push(performance.now()))
    .observe(root.querySelector('.salab-picture'), {childList: true, subtree: true});
  const button = root.querySelector('.widget-play button');
  button.click(); await wait(5000); button.click();
  const paused = performance.now(); await wait(2000);
  return [(times.at(-1) - times[0]) / (times.length - 1) / 1000, (times.at(-1) - paused) / 1000];
}"""
# Moves a slider to and fro on each frame for three seconds, as a drag does. Gives the mean time
# between pictures.
DRAG = """async ([control, root]) => {
  const handle = control.querySelector('.noUi-handle'), start = performance.now();
  let pictures = 0, up = true;
  const observer = new MutationObserver(() => pictures++);
  observer.observe(root.querySelector('.salab-picture'), {childList: true, subtree: true});
  while (performance.now() - start < 3000) {
    const value = handle.ariaValueNow;
    handle.dispatchEvent(new KeyboardEvent('keydown', {key: up ? 'ArrowRight' : 'ArrowLeft'}));
    if (handle.ariaValueNow === value) up = !up;
    else await new Promise(requestAnimationFrame);
  }
  observer.disconnect();
  return 3 / pictures;
}"""
BARE_SLIDER = """
from salab.views import Slider, explore, note
explore(lambda n: note(str(n)), n=Slider(range(9), 4))
"""
LONG_FILM = """
import numpy as np, salab
from salab.views import array, explore
ones = np.ones((90, 90), int)
trace = salab.SystolicArray(8, 8).trace(ones[:, :24], ones[:24, :8])
explore(lambda: array.film(trace, poster=0))
"""
FULL_GRID = """
import numpy as np, salab
from salab.views import Slider, array, explore
a, b = np.random.default_rng(0).integers(-9, 10, (2, 96, {size}))
square = salab.SystolicArray({size}, {size})
def rows_from(first):
    return array.film(square.trace(a[first : first + 48], b[:{size}]), poster=3 * {size})
explore(rows_from, first=Slider(range(32), 16))
"""


def seconds_a_step(root, moves=None, rounds=1):
    """The medians of `STEP` over each way of every control, and the moves that had an effect."""
    own, times, made, pauses = controls(root), [], [], random.Random(0)
    root.evaluate("node => node.scrollIntoView({block: 'center'})")
    moves = moves or [(i, up) for i in range(len(own)) for up in (True, False, False, True)]
    for turn in range(rounds):
        for move in moves:
            handles = [own[move[0]].element_handle(), root.element_handle(), move[1]]
            # A fixed pause would put every move at the same point between two frames.
            root.page.wait_for_timeout(pauses.uniform(50, 84))
            if seconds := root.page.evaluate(STEP, handles):
                times.append(seconds)
                made += [move] * (turn == 0)
        moves = made
    return [median(each) for each in zip(*times, strict=True)], made


def beside_its_peer(name, explorer):
    peer = explorer.locator("xpath=ancestor::*[contains(@class, 'jp-Cell ')]").locator(".peer")
    peer.locator("img").wait_for()
    kind, target = ("chart", 2) if "chart" in peer.get_attribute("class") else ("grid", 5)
    ours, moves = seconds_a_step(explorer, rounds=3)
    theirs, _ = seconds_a_step(peer, moves, rounds=2)
    yield Row(f"{name} ({kind})", ours[1], "`interact`", theirs[1], target)
    yield Row("... until laid out", ours[0], "`interact`", theirs[0])


def rows(full=False):
    with TemporaryDirectory() as scratch, jupyterlab(scratch) as session:

        def opened(*sources, run=True):
            book = notebook(LABS[0], solved=False)
            book.cells = [new_code_cell(source) for source in sources]
            name = f"timed_{time.time_ns()}.ipynb"
            nbformat.write(book, Path(scratch, "course", name))
            return session.notebook(name, run)

        def first_picture(source):
            with opened(source, run=False) as tab:
                start = time.perf_counter()
                tab.run_all()
                tab.page.wait_for_function(
                    "document.querySelector('.salab-picture svg, img[src^=data]')"
                )
                return time.perf_counter() - start

        def code(lab):
            return [cell.source for cell in notebook(lab, False).cells if cell.cell_type == "code"]

        plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2])"
        ours, theirs = (min(map(first_picture, [each] * 3)) for each in (code(LABS[0])[0], plot))
        yield Row("First picture in lab 00", ours, "import pyplot, one plot", theirs, 1 / 3)

        with opened(LONG_FILM) as tab:
            between, lag = next(tab.explorers()).evaluate(PLAY)
        yield Row("Play on 8x8: between pictures", between, "the interval set", 0.1, 1 / 1.1)
        yield Row("Play: last picture after pause", max(lag, 1e-3), "the interval set", 0.1, 1)

        with opened(BARE_SLIDER) as tab:
            floor, _ = seconds_a_step(next(tab.explorers()), rounds=10)
        yield Row("The floor: a slider that changes one word", floor[1])
        yield Row("... until laid out", floor[0])

        for size in (8, 16):
            with opened(WITH_PEER, FULL_GRID.format(size=size)) as tab:
                explorer = next(tab.explorers())
                yield from beside_its_peer(f"A busy {size}x{size} array", explorer)
                handles = [controls(explorer)[0].element_handle(), explorer.element_handle()]
                yield Row("... dragged: between pictures", tab.page.evaluate(DRAG, handles))

        for lab in LABS:
            with opened(WITH_PEER, *code(lab)) as tab:
                for number, explorer in enumerate(tab.explorers(), 1):
                    yield from beside_its_peer(f"Lab {lab.stem[:2]}, explorer {number}", explorer)
