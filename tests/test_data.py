"""Logs as people keep them: every form gives the same store, or an error that says where."""

import subprocess
import sys

import kestrel_rl as kr
import numpy as np
import pandas as pd
import pytest
from envs import UNIT
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from safetensors.numpy import load_file

PLAIN = """\
episode,obs_0,obs_1,action,reward,terminated
7,0.5,10,0.25,1.5,0
7,1.5,11,-0.5,2,0
7,2.5,12,1,-3.25,1
8,3.5,13,0,4,0
8,4.5,14,0.75,5,0
8,5.5,15,0.5,6,0
"""
# obs, action, reward, next_obs, terminated. The last row only shows where the one before has led.
STEPS = [
    [0.5, 10, 0.25, 1.5, 1.5, 11, 0],
    [1.5, 11, -0.5, 2, 2.5, 12, 0],
    [2.5, 12, 1, -3.25, 2.5, 12, 1],
    [3.5, 13, 0, 4, 4.5, 14, 0],
    [4.5, 14, 0.75, 5, 5.5, 15, 0],
]
SPACES = kr.Spaces(Box(0, 99, (2,)), UNIT)
HEADER, *ROWS = PLAIN.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return tmp_path / "log.csv"

    return write


@pytest.fixture
def steps(tmp_path):
    def stored(data, spaces=SPACES):
        kr.IQL(spaces, data=data).save(tmp_path / "agent")
        own = {k.removeprefix("store."): v for k, v in load_file(tmp_path / "agent").items()}
        vectors = own["vector"].reshape(own["next_obs"].max() + 1, -1)
        columns = [vectors[own["obs"]], own["action"].reshape(len(own["obs"]), -1), own["reward"]]
        return np.column_stack([*columns, vectors[own["next_obs"]], own["terminated"]]).tolist()

    return stored


IN_BLOCKS = lines(HEADER, *(ROWS[i] for i in [0, 1, 3, 4, 5, 2]))
FORMS = {
    "plain": PLAIN,
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "case and spaces": lines("Episode, Obs 0, OBS-1, Action, Reward (EUR), Terminated", *ROWS),
    "title and empty rows": lines("Line 3, export", "", HEADER, *ROWS[:2], "", ",,,,,", *ROWS[2:]),
    "words": PLAIN.replace(",0\n", ",No\n").replace(",1\n", ",TRUE\n").replace("\n7,", "\na b,"),
    "joined files": lines(HEADER, *ROWS[:3], HEADER, *ROWS[3:]),
    "interleaved": lines(HEADER, *(ROWS[i] for i in [0, 3, 1, 4, 2, 5])),
    "other columns": lines(
        *(f"{note},{row}" for note, row in zip("xabcdef", [HEADER, *ROWS], strict=True))
    ),
    "final observation": PLAIN.replace("0.5,6,0", ",,"),
    "episode starts": lines(
        HEADER.replace("episode", "episode_starts"),
        *(f"{int(i % 3 == 0)}{row[1:]}" for i, row in enumerate(ROWS)),
    ),
    "partly interleaved": lines(
        f"{HEADER},step", *(f"{ROWS[i]},{i % 3}" for i in [0, 1, 3, 4, 5, 2])
    ),
    "a time zone, over noon": lines(
        f"{HEADER},time",
        *(f"{row},2026-01-01 {10 + i}:00 Europe/Amsterdam" for i, row in enumerate(ROWS)),
    ),
    "no episode column": lines(*(row.partition(",")[2] for row in [HEADER, *ROWS])),
    "shuffled, with steps": lines(
        f"{HEADER},step", *(f"{ROWS[i]},{i % 3}" for i in [1, 5, 2, 3, 0, 4])
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_csv_gives_the_same_steps(form, file, steps):
    assert steps(file(FORMS[form])) == STEPS


def test_so_do_utf_16_frames_arrays_and_columns_of_other_names(file, steps, tmp_path):
    assert steps(file(PLAIN, "utf-16")) == STEPS
    frame = pd.read_csv(file(PLAIN))
    assert steps(frame) == steps(frame.astype(str)) == steps(frame.iloc[:, ::-1]) == STEPS
    assert steps(frame.set_axis(list("abcdef"), axis=1).pipe(renamed)) == STEPS

    whole = np.array(STEPS)
    arrays = {
        "observations": whole[:, :2].astype(">f4"),
        "actions": whole[:, 2],
        "rewards": whole[:, 3],
    }
    arrays |= {"next_observations": np.asfortranarray(whole[:, 4:6]), "terminals": whole[:, 6] > 0}
    np.savez_compressed(tmp_path / "log.npz", **arrays, notes=np.array(["x"]))
    assert steps(arrays) == steps(tmp_path / "log.npz") == STEPS


@pytest.mark.parametrize("rows", [*([row] for row in range(15)), [6, 7]], ids=str)
def test_a_mistyped_episode_loses_no_step_in_silence(rows, file, steps):
    def log(mistyped):
        names = ["typo" if i in mistyped else f"run {i // 5}" for i in range(15)]
        each = (f"{name},{i},1,0,1,{int(i == 4)},{i % 5}" for i, name in enumerate(names))
        return file(lines(f"{HEADER},step", *each))

    assert len(steps(log([]))) == 13
    with pytest.raises(kr.InputError, match=r"column episode: .*correct"):
        steps(log(rows))


def test_steps_may_count_through_each_of_several_runs(file, steps):
    names = [run + episode for run in "xy" for episode in "aaaaabcccc"]
    each = (f"{name},{i},1,0,1,{int('b' in name)},{i % 10}" for i, name in enumerate(names))
    assert len(steps(file(lines(f"{HEADER},step", *each)))) == 16


def test_a_mask_whose_order_is_unclear_is_refused():
    spaces = kr.Spaces(UNIT, Dict(a=MultiBinary(1), b=Discrete(2)))
    log = {"obs": [0, 1], "actions.a": [0, 0], "actions.b": [1, 1], "rewards": [0, 0]}
    kr.BC(spaces, data=log | {"action_masks": [[0, 1, 1, 0]] * 2})
    pieces = {"action_masks.a": [[1, 1]] * 2, "action_masks.b": [[1, 1]] * 2}
    for masks in [{"action_masks": np.ones((2, 2, 2))}, pieces]:
        with pytest.raises(kr.InputError, match="give one flat mask"):
            kr.BC(spaces, data=log | masks)


def renamed(frame):
    return kr.Data(frame, episode="a", obs=["b", "C"], actions="d", rewards="e", terminated="f")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace(",11,", ",,"), "line 3, column obs_1: the value is missing"),
        (
            "Title\n\n" + PLAIN.replace("\n8,3.5,13,0,4", "\n\n8,3.5,13,0,NaN"),
            "line 8, column reward",
        ),
        (PLAIN.replace("0.75", "1.75"), "line 6, column action: 1.75 is outside its space"),
        (PLAIN.replace("0.75", ""), "line 6, column action: the value is missing"),
        (PLAIN.replace("0.75", "75%"), 'line 6, column action: "75%" is no number'),
        (PLAIN.replace(",12,", ",1e99,"), "line 4, column obs_1: 1e99 is too large"),
        (PLAIN.replace("1.5,0\n", "1.5,2\n"), "line 2, column terminated: 2 is no flag"),
        (PLAIN.replace(",13,", ',"1,300",'), "line 5, column obs_1: the comma in 1,300"),
        (PLAIN.replace("0.25", "0,25"), "line 2 has 7 cells, and the header 6"),
        (PLAIN.replace("\n8,4.5", "\n,4.5"), "line 6, column episode"),
        (PLAIN.replace("\n8,5.5", "\n#N/A,5.5"), "line 7, column episode: the episode is missing"),
        (PLAIN.replace("\n8,5.5", "\nNaN,5.5"), "line 7, column episode: the episode is missing"),
        (IN_BLOCKS, "line 7, column episode: this episode was last seen at line 3"),
        (
            lines(HEADER, *ROWS[:5], "8,5.5,15,0.5,6,"),
            "line 7, column terminated: the flag is miss",
        ),
        (
            lines(HEADER, ROWS[5][:-1] + "1", *ROWS[4::-1]),
            "line 2, column episode: episodes end in their first row",
        ),
        (PLAIN.replace(",11,", ",,").replace("\n", "\r\n\r\n"), "line 5, column obs_1"),
        (PLAIN.replace(",11,", ",,").replace("\n", "\r\n"), "line 3, column obs_1"),
        (PLAIN.replace(",11,", ",,").replace("\n", "\r"), "line 3, column obs_1"),
        (
            FORMS["semicolons and decimal commas"].replace(";13;", ";1.300;"),
            "since line 5 has a point",
        ),
        (PLAIN.replace("terminated", "done"), "terminated=done or truncated=done"),
        (PLAIN.replace("reward", "profit"), "no column holds rewards"),
        (PLAIN.replace("action", "valve"), "no column holds actions.*obs_1, valve"),
        (PLAIN.replace("obs_1", "obs_0"), "several columns are called"),
        (PLAIN.replace("obs_1", "flow"), r"shape \[\], but its space is Box"),
        (
            lines(f"{HEADER},step", *(f"{row},{2 * i}" for i, row in enumerate(ROWS))),
            "line 3, column step",
        ),
        (
            lines(f"{HEADER},time", *(f"{row},2026-01-0{9 - i}" for i, row in enumerate(ROWS))),
            "oldest row first",
        ),
        (
            lines(f"{HEADER},time", *(f"{row},{t}" for row, t in zip(ROWS, "123465", strict=True))),
            "line 7, column time: it is earlier than line 6",
        ),
        (
            lines(f"{HEADER},time", *(f"{row},01/03/24 0{9 - i}:00" for i, row in enumerate(ROWS))),
            "oldest row first",
        ),
        (
            lines("time" + HEADER[7:], *(f"{i // 2}{row[1:]}" for i, row in enumerate(ROWS))),
            "many rows share their time",
        ),
        (PLAIN.replace("0.5,6,0", ",6,0"), "line 7, column reward: a reward of 6 has no action"),
        (lines(f"{HEADER},obs_note", *ROWS), "obs_note may or may not belong"),
        (lines(HEADER), "no step"),
        ("", "empty"),
    ],
)
def test_a_fault_is_named_with_its_place(text, cause, file):
    with pytest.raises(kr.InputError, match=f"log.csv: .*{cause}"):
        kr.IQL(SPACES, data=file(text))


def test_the_remedies_work(file, steps):
    assert steps(kr.Data(file(PLAIN.replace("terminated", "done")), terminated="done")) == STEPS
    counted = lines(f"{HEADER},step", *(f"{row},{2 * i}" for i, row in enumerate(ROWS)))
    assert steps(kr.Data(file(counted), step=[])) == STEPS
    assert kr.Auto(SPACES, data=file(PLAIN.replace("reward", "profit"))).algorithm == "bc"


def pairs(stored):
    return [[row[0], row[4], row[6]] for row in stored]


def test_only_rows_that_follow_each_other_are_joined(steps):
    rows = np.arange(6)
    log = pd.DataFrame({"obs_0": rows, "obs_1": 0, "action": 0.0, "reward": 0})
    apart = [[0, 1, 0], [1, 2, 0], [3, 4, 0], [4, 5, 0]]
    hours = pd.Timestamp("2024-03-01") + pd.to_timedelta([0, 1, 2, 99, 100, 101], "h")
    for cut in [
        log.assign(time=rows % 3),
        log.assign(timestamp=hours.astype(str)),
        log.set_axis(hours),
        log.assign(episode=2**60 + rows // 3),
        log.assign(episode=rows // 3).set_index("episode"),
    ]:
        assert pairs(steps(cut)) == apart

    late = log.assign(action=[0, 0, None] * 2, terminated=[0, 0, 1] * 2)
    ended = [[0, 1, 0], [1, 2, 1], [3, 4, 0], [4, 5, 1]]
    assert pairs(steps(late)) == pairs(steps(late.assign(episode=rows // 3))) == ended


def test_next_observations_are_those_that_the_log_gives(steps):
    rest = {"action": [0, 0], "reward": [0, 0]}
    expected = [[0, 1, 0, 0, 1, 2, 0], [5, 6, 0, 0, 6, 7, 0]]
    obs, after = [[0, 1], [5, 6]], [[1, 2], [6, 7]]
    lags = {"t0": [0, 5], "t1": [1, 6], "t2": [2, 7]} | rest
    wide = {"obs_0": [0, 5], "obs_1": [1, 6], "obs_next_1": [2, 7], "obs_next_0": [1, 6]} | rest
    assert steps(kr.Data(lags, obs=["t0", "t1"], next_obs=["t1", "t2"])) == expected
    assert steps(kr.Data({"x": obs, "next_obs": after} | rest, obs="x")) == expected
    assert steps(wide) == expected


def test_arrays_that_do_not_fit_are_refused():
    good = {"obs": np.zeros((4, 2)), "actions": np.zeros(4)}
    for changes, cause in [
        ({"actions": np.zeros(3)}, "actions has 3 rows, and obs 4"),
        ({"actions": [0, np.nan, 0, 0]}, "row 1, column actions"),
        ({"obs": [[0, 0], [0], [0, 0], [0, 0]]}, "differ in shape"),
        ({"rewards": np.zeros((4, 2))}, "give one value"),
    ]:
        with pytest.raises(kr.InputError, match=cause):
            kr.BC(SPACES, data=good | changes)
    images = {"obs": np.zeros((4, 3, 8, 8), np.uint8), "actions": np.zeros(4)}
    with pytest.raises(kr.InputError, match=r"shape \[3, 8, 8\]"):
        kr.BC(kr.Spaces(Box(0, 255, (8, 8, 3), np.uint8), UNIT), data=images)


def test_the_parts_of_nested_spaces_go_by_name(steps):
    seen = Dict(b=Box(0, 9, (2,)), a=Discrete(3, start=5))
    spaces = kr.Spaces(seen, Tuple([UNIT, Discrete(2)]))
    table = {"obs.b_1": [2, 4], "actions.1": [1, 0], "Obs.A": [5, 7], "obs.b_0": [1, 3]}
    table |= {"actions.0": [0.5, 0], "rewards": [9, 9]}
    nested = {"obs": {"b": [[1, 2], [3, 4]], "a": [5, 7]}, "actions": ([0.5, 0], [1, 0])}
    expected = [[1, 1, 2, 1, 0.5, 9, 3, 3, 4, 0]]
    assert (
        steps(pd.DataFrame(table), spaces)
        == steps(nested | {"rewards": [9, 9]}, spaces)
        == expected
    )


def test_spaces_are_taken_from_the_data_and_said_aloud(capsys):
    rows = np.arange(40)
    pixels = np.zeros((40, 8, 8), np.uint8)
    free = Box(-np.inf, np.inf, (1,))
    for obs, actions, seen, acted in [
        (rows, rows % 3, free, Discrete(3)),
        (rows, rows % 3 - 1, free, Discrete(3, start=-1)),
        (rows, rows % 3 + 20, free, Discrete(3, start=20)),
        (rows, np.append(rows[1:] % 3, np.nan), free, Discrete(3)),
        (rows, rows, free, Box(0, 39, (1,))),
        (
            {"x": rows, "eye": pixels},
            rows % 2 * 1.0,
            Dict(eye=Box(0, 255, (8, 8), np.uint8), x=free),
            Box(0, 1, (1,)),
        ),
    ]:
        agent = kr.BC(data={"obs": obs, "actions": actions, "profit": rows})
        assert (agent.observation_space, agent.action_space) == (seen, acted)
        assert (
            "39 steps in 1 episode" in (said := capsys.readouterr().err)
            and "ignored profit\nspaces from the data" in said
        )
    ranged = kr.Data({"obs": rows, "actions": rows % 3}, action_range=(0, 100))
    assert kr.BC(data=ranged).action_space == Box(0, 100, (1,))


PEAK = """
import resource, sys, kestrel_rl as kr
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
kr.BC(data=sys.argv[1])
print(1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count memory in other units")
def test_images_stay_bytes_and_are_not_held_twice(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(50_000, 64, 64), dtype=np.uint8)
    np.savez(tmp_path / "log.npz", obs=images, actions=np.arange(len(images)) % 2)
    grown = int(subprocess.check_output([sys.executable, "-c", PEAK, tmp_path / "log.npz"]))
    assert grown < 1.4 * images.nbytes
