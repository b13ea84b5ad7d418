"""`edgeconv run`"""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from edgeconv.cli import options
from edgeconv.cli.terminal import complain, print_table, say
from edgeconv.data import drawing, results
from edgeconv.data.dumps import Dump, npz_output
from edgeconv.data.feeds import Feeds, read_feeds
from edgeconv.data.files import check_model_file, check_output
from edgeconv.data.images import ImageRule
from edgeconv.data.labels import parse_labels, read_labels
from edgeconv.data.results import Output
from edgeconv.errors import InputError
from edgeconv.format.metadata import Metadata, TensorMetadata, read_metadata
from edgeconv.interpreter._session import Session

_VALUES_SHOWN = 8


def run(
    model: options.Model,
    inputs: options.Inputs = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="An .npz file for the outputs, or a .png file for boxes or a mask.",
        ),
    ] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Class names, one a line.")] = None,
    mean: options.Mean = None,
    std: options.Std = None,
    fit: options.Fit = "crop",
    top: Annotated[int, Option(min=1, metavar="N", help="How many classes to show.")] = 5,
    min_score: Annotated[
        float, Option(metavar="SCORE", help="The least score of a box to show.")
    ] = 0.5,
    signature: Annotated[
        str | None, Option(metavar="KEY", help="The signature to run, if not the main graph.")
    ] = None,
    dump: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Save every inner tensor.")
    ] = None,
    threads: options.Threads = 1,
) -> None:
    """Run a model on an image or arrays. Labels, mean and std default to its metadata."""
    check_model_file(model)
    if output and output.suffix.lower() not in (".npz", ".png"):
        raise InputError(f"--output is an .npz or a .png file, not {output}")
    if output and dump and output.resolve() == dump.resolve():
        raise InputError("--output and --dump need a file each")
    rule = ImageRule(options.numbers(mean), options.numbers(std), fit)
    given_labels = read_labels(labels) if labels else None

    recorder = Dump()
    session = Session(model, threads=threads, observer=recorder if dump else None)
    graph, aliases = _choose_graph(session, signature)
    metadata = _metadata(model) if graph == 0 else Metadata()
    stored = [(about.mean, about.std) for about in metadata.inputs]
    feeds = read_feeds(inputs or [], session.inputs(graph), rule, stored, aliases)
    for path in filter(None, (output, dump)):
        check_output(path, [model, *feeds.paths, *([labels] if labels else [])])

    with recorder.saving(dump, graph) if dump else contextlib.nullcontext():
        session.feed(feeds.values, graph)
        for tensor in session.inputs(graph) if dump else ():
            recorder(graph, tensor)
        session.invoke(graph)
    outputs = _outputs(session, graph, metadata, given_labels)
    _present(outputs, feeds, output, top, min_score, given_labels)
    for note in feeds.notes:
        complain("note", note)


def _choose_graph(session: Session, key: str | None) -> tuple[int, dict[str, int]]:
    """The graph to run, and the names that its signature gives its inputs."""
    signatures = session.signatures()
    if key is None:
        return 0, next((s.inputs for s in signatures.values() if s.graph == 0), {})
    if key not in signatures:
        raise InputError(f"the model has no signature '{key}', only {list(signatures)}")
    return signatures[key].graph, signatures[key].inputs


def _metadata(model: Path) -> Metadata:
    try:
        return read_metadata(model.read_bytes())
    except InputError as error:
        complain("note", f"{error}; going on without it")
        return Metadata()


def _outputs(
    session: Session, graph: int, metadata: Metadata, labels: list[str] | None
) -> list[Output]:
    tensors = session.outputs(graph)
    described = metadata.outputs or [TensorMetadata()] * len(tensors)
    return [
        Output.of(tensor, labels or parse_labels(about.labels or []), about.box_order)
        for tensor, about in zip(tensors, described, strict=True)
    ]


def _present(
    outputs: list[Output],
    feeds: Feeds,
    path: Path | None,
    top: int,
    min_score: float,
    labels: list[str] | None,
) -> None:
    """Everything that can fail comes before anything is written or printed."""
    picture, draws = feeds.picture, path is not None and path.suffix.lower() == ".png"
    boxes = results.detections(outputs, picture, min_score) if picture else None
    mask = results.mask(outputs, picture, draws) if picture and boxes is None else None
    if labels and boxes is None and mask is None:
        results.check_labels(outputs, labels)
    if path and draws:
        drawing.save(path, picture, boxes, mask)
    elif path:
        with npz_output(path) as archive:
            for output in outputs:
                archive.add(output.name, output.stored)
    if boxes is not None:
        _print_boxes(boxes, min_score)
    elif mask is not None:
        say("share of the mask", "bold")
        print_table([(f"{share:.1%}", *rest) for share, *rest in mask.shares()], ">><")
    else:
        for output in outputs:
            _print_output(output, top)


def _print_boxes(boxes: Sequence[results.Detection], min_score: float) -> None:
    say(f"{len(boxes)} found with a score of {min_score:g} or more", "bold")
    rows = [(f"{b.score:.3f}", b.category, b.label, *map(round, b.box)) for b in boxes]
    header = ("score", "class", "label", "left", "top", "right", "bottom")
    print_table([header, *rows] if rows else [], ">><>>>>", header=True)


def _print_output(output: Output, top: int) -> None:
    say(f"{output.name}: {output.stored.dtype} {list(output.stored.shape)}", "bold")
    values = output.real.ravel()
    if output.holds_scores:
        print_table([(f"{score:.4f}", *rest) for score, *rest in output.top(top)], ">><")
    elif values.size <= _VALUES_SHOWN or values.dtype.kind == "c":
        shown = " ".join(map(str, values[:_VALUES_SHOWN]))
        say(f"  {shown}{' ...' * (values.size > _VALUES_SHOWN)}")
    else:
        with np.errstate(all="ignore"):
            say(f"  min {values.min():.6g}, mean {values.mean():.6g}, max {values.max():.6g}")
