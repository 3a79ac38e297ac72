"""The pyramid never removes or changes what it did not write."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import zarr
from PIL import Image
from pyramid_support import OUTPUT, check_refused, contents, random_array, run, sparse_volume, succeed

ZARRS = ["ome-zarr", "ome-zarr-0.4"]
FORMATS = ["npy", *ZARRS]
# Two levels of a 3 x 5 float32 array, as the program wrote them before it kept a record.
UNRECORDED = Path(__file__).resolve().parent.parent / "pyramid" / "unrecorded"


@pytest.fixture(autouse=True)
def input_file(in_empty_folder: None) -> None:
    np.save("x.npy", random_array((40, 40), "f4"))


def check_replaced(pyramid: Path, name: str, others: dict[str, bytes], *options: object) -> None:
    """After --overwrite the folder holds what a first run writes, and the files of others."""
    succeed(pyramid, "x.npy", "--format", name, *options, "--overwrite")
    succeed(pyramid, "x.npy", "--format", name, *options, "--output", "fresh")
    assert contents(OUTPUT) == contents(Path("fresh")) | others
    shutil.rmtree("fresh")


def open_group() -> Any:  # noqa: ANN401
    return zarr.open_group(OUTPUT, mode="r+")


def wait_for_a_level(process: subprocess.Popen[Any]) -> None:
    while process.poll() is None and not any(path.stat().st_size for path in OUTPUT.glob("*/level_1*")):
        time.sleep(0.01)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("rerun", [("x.npy",), ("x.npy", "--format", "ome-zarr"), ()])
def test_a_second_run_is_refused(pyramid: Path, name: str, rerun: tuple[str, ...]) -> None:
    succeed(pyramid, "x.npy", "--format", name)
    check_refused("pass --overwrite", pyramid, *rerun)


def test_only_an_empty_folder_is_taken_unasked(pyramid: Path) -> None:
    OUTPUT.mkdir()
    (OUTPUT / ".hidden").touch()
    Path("link").symlink_to(OUTPUT)
    for spelling in (OUTPUT, "link", "link/", "."):
        check_refused("is not empty", pyramid, "x.npy", "--output", spelling)
    assert "is not empty" in run(pyramid, "x.npy", "--output", f"absent/../{OUTPUT}").stderr
    (OUTPUT / ".hidden").unlink()
    succeed(pyramid, "x.npy", "--output", "link")
    assert (OUTPUT / "level_1.npy").exists()


def test_each_format_replaces_the_others(pyramid: Path) -> None:
    OUTPUT.mkdir()
    (OUTPUT / "notes.txt").write_text("mine")
    for run_number, place in enumerate((0, 0, 1, 1, 2, 2, 0, 2, 1, 0)):
        check_replaced(pyramid, FORMATS[place], {"notes.txt": b"mine"}, "--levels", 6 - run_number % 3)


def test_the_phantom_is_replaced_too(pyramid: Path) -> None:
    succeed(pyramid, "--no-check", "--levels", 1)
    check_refused("would replace the input", pyramid, OUTPUT / "phantom.npy", "--method", "max", "--overwrite")
    check_replaced(pyramid, "npy", {})


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("is_array", [False, True])
def test_a_zarr_of_others_is_refused(pyramid: Path, name: str, version: Any, is_array: bool) -> None:  # noqa: ANN401
    if is_array:
        zarr.create_array(OUTPUT, data=np.ones((4, 4)), zarr_format=version)
    else:
        # It even has the attributes of a pyramid, as a derived image would.
        succeed(pyramid, "x.npy", "--format", ZARRS[3 - version], "--output", "model")
        attributes = zarr.open_group("model").attrs.asdict()
        group = zarr.create_group(OUTPUT, zarr_format=version, attributes=attributes)
        for key in ("0", "1", "40"):
            group.create_array(key, data=np.ones((40, 40), "f4"))
        Image.new("RGB", (60, 48)).save(OUTPUT / "preview.png")
    check_refused("is not empty", pyramid, "x.npy", "--format", name)
    check_refused("is a Zarr group or array", pyramid, "x.npy", "--format", name, "--overwrite")


@pytest.mark.parametrize("taken", ["level_1.npy", "preview.png", "pyramid.json"])
def test_a_name_alone_proves_nothing(pyramid: Path, taken: str) -> None:
    succeed(pyramid, "x.npy", "--output", "model")
    OUTPUT.mkdir()
    (OUTPUT / taken).write_bytes(b"{}" if taken == "pyramid.json" else (Path("model") / taken).read_bytes())
    check_refused(f"{taken} is in the way", pyramid, "x.npy", "--overwrite")


@pytest.mark.parametrize(
    "put",
    [
        lambda path: np.save(path, np.zeros(3)),
        lambda path: path.write_text("mine"),
        lambda path: path.mkdir(),
        lambda path: path.symlink_to("../moved.npy"),
        lambda path: path.symlink_to("nowhere"),
    ],
)
def test_what_has_taken_the_place_of_a_level_stays(pyramid: Path, put: Callable[[Path], object]) -> None:
    succeed(pyramid, "x.npy")
    (OUTPUT / "level_2.npy").rename("moved.npy")
    put(OUTPUT / "level_2.npy")
    check_refused("level_2.npy is in the way", pyramid, "x.npy", "--overwrite")
    succeed(pyramid, "x.npy", "--overwrite", "--levels", 1)
    assert sorted(os.listdir(OUTPUT)) == ["level_1.npy", "level_2.npy", "preview.png", "pyramid.json"]


@pytest.mark.parametrize("name", ZARRS)
def test_what_has_taken_the_place_of_an_array_stays(pyramid: Path, name: str) -> None:
    command = (pyramid, "x.npy", "--format", name, "--overwrite")
    succeed(*command)
    (OUTPUT / "2").rename("moved")
    (OUTPUT / "2").symlink_to("../moved")
    check_refused("2 is in the way", *command)
    open_group().create_array("1", data=np.ones(3), overwrite=True)
    check_refused("1 is in the way", *command)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_input_is_never_replaced(pyramid: Path, link: Callable[[Path, str], None]) -> None:
    succeed(pyramid, "x.npy")
    link(OUTPUT / "level_4.npy", "other.npy")
    for source in (OUTPUT / "level_4.npy", "other.npy"):
        for name in FORMATS:
            check_refused("would replace the input", pyramid, source, "--format", name, "--overwrite")


@pytest.mark.parametrize("name", FORMATS)
def test_a_copy_of_hard_links_stays(pyramid: Path, name: str) -> None:
    succeed(pyramid, "x.npy", "--format", name, "--method", "max")
    shutil.copytree(OUTPUT, "copy", copy_function=os.link)
    before = contents(OUTPUT)
    check_replaced(pyramid, name, {})
    assert contents(Path("copy")) == before


@pytest.mark.parametrize("name", ZARRS)
@pytest.mark.parametrize("then", FORMATS)
def test_files_within_the_arrays_stay(pyramid: Path, name: str, then: str) -> None:
    succeed(pyramid, "x.npy", "--format", name, "--chunks", 8)
    chunks = "1/c" if name == "ome-zarr" else "1"
    others = {"0/raw.npy": Path("x.npy").read_bytes(), f"{chunks}/0/0.bak": b"mine", "6/notes.txt": b"mine"}
    for path, content in others.items():
        (OUTPUT / path).write_bytes(content)
    succeed(pyramid, OUTPUT / "0/raw.npy", "--format", name, "--overwrite", "--chunks", 8)
    check_replaced(pyramid, then, others, "--levels", 3)


@pytest.mark.parametrize(("name", "stray"), [("ome-zarr", "0/c/0/7"), ("ome-zarr-0.4", "0/7")])
def test_what_might_be_read_as_a_chunk_is_refused(pyramid: Path, name: str, stray: str) -> None:
    succeed(pyramid, "x.npy", "--format", name)
    (OUTPUT / stray).write_text("mine")
    check_refused(f"{stray} is in the way", pyramid, "x.npy", "--format", name, "--overwrite")


@pytest.mark.parametrize("name", ZARRS)
def test_attributes_and_members_of_others_stay(pyramid: Path, name: str) -> None:
    def annotated(attributes: dict[str, Any]) -> dict[str, Any]:
        image = attributes.get("ome", attributes)
        image["omero"] = {"channels": [{"label": "DAPI"}]}
        image["multiscales"][0]["metadata"] = {"checked": True}
        image["multiscales"].insert(0, {"name": "theirs", "datasets": [{"path": "40"}]})
        return attributes | {"owner": 'Zoë "Z"', "id": 2**64 - 1, "dose": [0.1, 1e30, None]}

    succeed(pyramid, "x.npy", "--format", name)
    group = open_group()
    group.attrs.put(annotated(group.attrs.asdict()))
    group["1"].attrs["window"] = [0, 9]
    group.create_array("40", data=np.arange(3))
    for folder in (OUTPUT, "fresh"):
        options = ("--method", "max", "--levels", 2, "--overwrite", "--output", folder)
        succeed(pyramid, "x.npy", "--format", name, *options)
    group, fresh = open_group(), zarr.open_group("fresh")
    assert group.attrs.asdict() == annotated(fresh.attrs.asdict())
    assert group["1"].attrs.asdict() == {"window": [0, 9]}
    assert sorted(group) == ["0", "1", "2", "40"] and list(group["40"][...]) == [0, 1, 2]
    np.testing.assert_array_equal(group["1"][...], np.load("x.npy").reshape(20, 2, 20, 2).max((1, 3)))


@pytest.mark.parametrize("name", ZARRS)
@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda group: group.attrs.update(owner="me"), "has attributes of others"),
        (lambda group: group["3"].attrs.update(owner="me"), "has attributes of others"),
        (lambda group: group.create_group("labels"), "would lose its group"),
    ],
)
def test_another_format_would_lose_additions(pyramid: Path, name: str, add: Callable[..., object], cause: str) -> None:
    succeed(pyramid, "x.npy", "--format", name)
    add(open_group())
    for other in set(FORMATS) - {name}:
        check_refused(cause, pyramid, "x.npy", "--format", other, "--overwrite")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("name", ZARRS)
@pytest.mark.parametrize(
    ("add", "cause"),
    [
        (lambda group: group["3"].attrs.update(owner="me"), "has attributes of others"),
        (lambda group: group.attrs.update(id=2**100 + 1), "a number too long to keep"),
        (lambda group: group.attrs.update(low=float("nan")), "is not valid JSON"),
        (lambda group: zarr.consolidate_metadata(group.store), "has consolidated metadata"),
    ],
)
def test_additions_that_cannot_be_kept(pyramid: Path, name: str, add: Callable[..., object], cause: str) -> None:
    succeed(pyramid, "x.npy", "--format", name)
    add(open_group())
    check_refused(cause, pyramid, "x.npy", "--format", name, "--overwrite", "--levels", 2)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("then", FORMATS)
def test_a_pyramid_without_a_record_is_known_by_its_preview(pyramid: Path, name: str, then: str) -> None:
    shutil.copytree(UNRECORDED / name, OUTPUT)
    shutil.copy("x.npy", OUTPUT / "level_3.npy")
    check_replaced(pyramid, then, {"level_3.npy": Path("x.npy").read_bytes()}, "--levels", 2)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("change", ["no preview", "another preview", "another level"])
def test_a_doubtful_pyramid_without_a_record_is_refused(pyramid: Path, name: str, change: str) -> None:
    shutil.copytree(UNRECORDED / name, OUTPUT)
    preview = OUTPUT / "preview.png"
    if change == "no preview":
        preview.unlink()
    elif change == "another preview":
        Image.open(preview).convert("L").save(preview)
    elif name == "npy":
        np.save(OUTPUT / "level_1.npy", np.ones((7, 7), "f4"))
    else:
        open_group().create_array("1", data=np.ones((7, 7), "f4"), overwrite=True)
    check_refused("is not known as", pyramid, "x.npy", "--format", name, "--overwrite")


def test_a_record_reaches_nothing_outside_the_pyramid(pyramid: Path) -> None:
    np.save("kept.npy", np.zeros(3))
    succeed(pyramid, "x.npy")
    record = json.loads((OUTPUT / "pyramid.json").read_text())
    record["parts"]["../kept.npy"] = {"type": "float64", "shape": [3]}
    (OUTPUT / "pyramid.json").write_text(json.dumps(record))
    check_replaced(pyramid, "npy", {})
    assert Path("kept.npy").exists()


def test_a_failed_write_leaves_things_as_they_were(pyramid: Path) -> None:
    np.save("x.npy", random_array((64, 64, 64), "f2"))
    limited = ("prlimit", "--fsize=10000", pyramid, "x.npy", "--overwrite")
    check_refused("File too large", *limited)
    succeed(pyramid, "x.npy", "--method", "max")
    check_refused("File too large", *limited)


def test_a_failure_while_the_two_change_places_is_taken_back(pyramid: Path) -> None:
    succeed(pyramid, "x.npy", "--format", "ome-zarr-0.4")
    (OUTPUT / "3/c").write_text("mine")  # Version 0.5 keeps its chunks under that name.
    check_refused("3/c is in the way", pyramid, "x.npy", "--format", "ome-zarr", "--overwrite")


def test_a_file_that_appears_during_the_run_stays(pyramid: Path) -> None:
    sparse_volume((128, 256, 256))
    command = [str(pyramid), "x.npy", "--method", "max", "--tile-bytes", "4000", "--levels", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for_a_level(process)
        with open(OUTPUT / "level_1.npy", "x") as file:
            file.write("mine")
        assert "level_1.npy is in the way" in process.communicate()[1]
    assert contents(OUTPUT) == {"level_1.npy": b"mine"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_that_loads(pyramid: Path, stop: signal.Signals) -> None:
    sparse_volume((1024, 1024, 1024))
    # A shell has its background jobs ignore SIGINT, and the program would respect that.
    command = ["env", "--default-signal", str(pyramid), "x.npy", "--method", "mean", "--tile-bytes", "64"]
    with subprocess.Popen(command) as process:
        wait_for_a_level(process)
        process.send_signal(stop)
    assert process.returncode == -stop
    if stop != signal.SIGKILL:
        assert not OUTPUT.exists()
        return
    [remnant] = OUTPUT.glob("*/*")
    assert remnant.suffix == ".partial" and not list(OUTPUT.glob("*.npy"))
    with pytest.raises(ValueError):
        np.load(remnant)

    np.save("x.npy", random_array((4, 4), "f4"))
    for options, status in (((), 2), (("--overwrite",), 0)):
        result = run(pyramid, "x.npy", *options)
        assert result.returncode == status and f"{remnant.parent} is from a run that was killed" in result.stderr
