"""The report's files, as a browser, an XML parser and a CSV reader take them."""

import csv
import re
import shlex
import shutil
from xml.etree import ElementTree

import gymnasium as gym
import kestrel_rl as kr
import pytest

RUN = "=1+1<img src=x onerror=alert(1)>&amp;\"',"
METRIC = '@SUM(A1)</title></svg></style><script>alert(2)</script>"\n\x00'
SHOWN = METRIC[:-2] + "\ufffd\ufffd"


@pytest.fixture(scope="module")
def trained(kestrel_in, tmp_path_factory):
    """Two algorithms, and a run whose names would be code if they could."""
    folder = tmp_path_factory.mktemp("trained")
    for algo, preset in [("ppo", "reference"), ("a2c", "none")]:
        line = f"train {algo} CartPole-v1 --steps 4k --seeds 1-3 --set eval_every=1000 --out {algo}"
        kestrel_in(folder)(f"{line} --preset {preset}")
    with kr.PPO("CartPole-v1", preset=None, n_steps=256, out=folder / RUN / RUN) as agent:
        agent.learn(2000, lambda event: event.agent.log(METRIC, -1.5))
    return folder


@pytest.fixture
def reported(trained, tmp_path):
    return shutil.copytree(trained, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def page(browser):
    return browser.new_context(offline=True).new_page()


def test_the_page_works_offline_and_names_stay_text(reported, kestrel, page):
    groups = kestrel("report . --out page.html --json")
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    for kind in ["console", "pageerror", "dialog"]:
        page.on(kind, lambda event: faults.append(event))
    page.goto((reported / "page.html").as_uri())
    assert len(requests) == 1 and not faults and not page.locator("script, img").count()

    assert "One seed is too few" in page.locator(".notes").inner_text()
    for row, group in zip(page.locator(".scores tr").all()[1:], groups, strict=True):
        name, runs, iqm, *_ = row.locator("th, td").all_inner_texts()
        assert (name, int(runs)) == (group["group"], len(group["runs"]))
        assert float(iqm.split()[0]) == pytest.approx(group["iqm"], rel=1e-3)
    assert page.locator(".chances td small").count() == 2
    assert "preset\tnone\tnone\treference" in page.locator(".settings").inner_text()

    # Each chart has a line for each group, which lies within the chart and can be picked out.
    page.locator(".scores label").last.click()
    assert page.locator(".curves svg").count() == 4
    for chart in page.locator(".curves svg").all():
        outer, lines = chart.bounding_box(), chart.locator(".line").all()
        opacities = [line.evaluate("line => getComputedStyle(line).opacity") for line in lines]
        assert opacities == ["0.08", "0.08", "1"]
        for inner in (part.bounding_box() for part in [*lines, *chart.locator("text").all()]):
            for start, side in [("x", "width"), ("y", "height")]:
                assert -1 < inner[start] - outer[start] < outer[side] - inner[side] + 1

    legend, charts = page.locator(".legend"), page.locator(".curves").bounding_box()
    assert legend.locator("li").all_inner_texts() == [group["group"] for group in groups]
    assert legend.bounding_box()["x"] >= charts["x"] + charts["width"]

    own = page.locator("details").first
    assert not own.locator("svg").first.is_visible()
    own.locator("summary").click()
    assert SHOWN in own.locator("figcaption").all_inner_texts() and RUN in own.inner_text()
    assert own.locator("svg").first.is_visible()
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_figure_is_plain_svg_and_the_csv_holds_every_row_as_text(reported, kestrel):
    kestrel("report . --group-by folder --out figure.svg --out data.csv --by-time")
    figure = ElementTree.parse(reported / "figure.svg").getroot()
    tags = {element.tag.split("}")[1] for element in figure.iter()}
    assert tags <= {"svg", "rect", "g", "text", "path", "title", "circle"}
    assert {f"./{RUN}", "./ppo", "CartPole-v1", "seconds of training"} <= set(figure.itertext())

    kestrel(f"report ppo {shlex.quote(RUN)} --out data.csv")
    with open(reported / "data.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    odd = [row for row in rows if row["metric"] == "'" + SHOWN]
    assert {(row["run"], row["value"]) for row in odd} == {(f"'{RUN}/{RUN}", "-1.5")}
    own = [row for row in rows if row["run"] == "ppo/seed-2"]
    assert {(int(row["step"]), row["metric"], float(row["value"])) for row in own} == {
        (row["step"], name, value)
        for row in kr.load(reported / "ppo/seed-2").history
        for name, value in row.items()
        if name not in ("step", "seconds")
    }


def test_the_score_over_the_run_is_the_mean_of_its_evaluations(reported, kestrel):
    [group] = kestrel("report a2c/seed-1 --json")
    history = kr.load(reported / "a2c/seed-1").history
    scores = [row["eval/return_mean"] for row in history if "eval/return_mean" in row]
    assert len(set(scores)) > 1 and group["over_the_run"] == pytest.approx(
        sum(scores) / len(scores)
    )


def test_a_run_without_evaluations_is_compared_by_its_training_episodes(kestrel, tmp_path):
    kr.PPO(gym.make("CartPole-v1"), n_steps=256, eval_every=0, out=tmp_path / "a").learn(2000)
    [group] = kestrel("report a --json")
    assert group["metric"] == "episode/return" and 10 < group["iqm"] < 200


def train_unnamed(folder, envs):
    for seed, (name, env, settings) in enumerate(envs):
        settings |= {"n_envs": 1, "eval_episodes": 1, "seed": seed, "out": folder / name}
        kr.A2C(env, **settings).learn(600).close()


def test_unnamed_environments_of_stored_runs_are_kept_apart_by_their_spaces(kestrel, tmp_path):
    ids = {"a": "CartPole-v1", "b": "MountainCar-v0", "c": "CartPole-v1"}
    train_unnamed(tmp_path, [(name, gym.make(own), {}) for name, own in ids.items()])
    for config in tmp_path.glob("*/config.toml"):
        config.write_text(re.sub(r', env_label = ".*?"', "", config.read_text()))
    assert [own["runs"] for own in kestrel("report a b c --json")] == [["a", "c"], ["b"]]


def test_a_report_in_python_shows_itself_in_a_notebook(reported, kestrel, page):
    report = kr.report(reported / "ppo", reported / "a2c", metric="episode/return")
    groups = kestrel("report ppo a2c --metric episode/return --json --out page.html")
    assert [own["iqm"] for own in report.groups] == [own["iqm"] for own in groups]
    assert "IQM" in repr(report)
    report.save(reported / "own.html")
    assert (reported / "own.html").read_text().count("<svg") > 4

    page.set_content(kr.report(reported)._repr_html_())
    assert page.locator("iframe").count() == 1 and not page.locator("img, script, svg").count()
    assert page.frame_locator("iframe").locator(".curves svg").first.is_visible()
