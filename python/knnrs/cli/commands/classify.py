"""knnrs classify"""

from collections.abc import Sequence
from pathlib import Path

import click

from knnrs.cli.options import Output, note, output_options
from knnrs.estimators.nbnn.presets import DEFAULT_PRESET, PRESETS, preset_classifier
from knnrs.evaluate.datasets import LabelledPictures, read_class_folders, read_label_csv
from knnrs.evaluate.scorecard import Scorecard, pictures_and_truths
from knnrs.report.text import counted
from knnrs.sources.archives.names import is_archive

_FIELDS = ("path", "label", "margin", "runner_up", "truth", "reason")
_CONFUSIONS_SHOWN = 10
_EXISTING = click.Path(path_type=Path, exists=True)


@click.command("classify")
@click.argument("labelled", type=_EXISTING)
@click.argument("targets", metavar="IMAGE_OR_FOLDER...", type=_EXISTING, nargs=-1, required=True)
@click.option(
    "--features",
    type=click.Choice(list(PRESETS)),
    default=DEFAULT_PRESET,
    help="What to compare (see above).",
)
@click.option(
    "--bits", type=click.IntRange(8, 1024), help="Keep codes of this many bits, such as 64: a smaller model."
)
@click.option("--no-cache", is_flag=True, help="Fit afresh, and keep neither the model nor features.")
@output_options
def command(
    labelled: Path, targets: tuple[Path, ...], features: str, bits: int | None, no_cache: bool, output: Output
) -> None:
    """Label pictures after the examples in LABELLED.

    LABELLED holds a folder for each class, or is a CSV file with path and label columns. What is to be
    labelled may lie inside it, and is then no example.

    \b
    --features sift      shapes and colours, and where they are (the default)
    --features texture   shapes and colours, wherever they are
    --features dino      DINOv2: far more accurate on objects (needs the "deep" extra)

    The margin is a label's lead over the runner-up: near 0 is a guess. If the pictures lie in folders named
    after the classes, the accuracy and the commonest confusions are reported too.
    """
    if labelled.is_file() and not is_archive(labelled.name):
        examples = read_label_csv(labelled)
    else:
        examples = _without_targets(read_class_folders(labelled), labelled, targets)
    classes = sorted(set(examples.labels))
    if len(classes) < 2:
        raise ValueError(f"{labelled} has only the class {classes[0]}: at least two are needed")
    if examples.unlabelled:
        note(
            f"Left out {counted(len(examples.unlabelled), 'picture')} of {labelled}: not in a class's folder"
        )
    truths = pictures_and_truths(targets, classes)
    if not truths:
        raise ValueError(f"there are no pictures in {', '.join(map(str, targets))}")

    from knnrs.estimators.nbnn.model_cache import fit_or_load

    model = preset_classifier(features, bits)
    if no_cache:
        model, cached = model.fit(examples.paths, examples.labels, skip_unreadable=True), False
    else:
        model, cached = fit_or_load(model, labelled, examples.paths, examples.labels)
    learnt = counted(len(examples) - len(model.skipped_), "example")
    note(f"{'Loaded the model of' if cached else 'Learnt'} {len(classes):,} classes from {learnt}")

    predictions = model.classify(list(truths))
    records = [
        {**record, "truth": truth}
        for record, truth in zip(predictions.records(), truths.values(), strict=True)
    ]
    records = [{field: record[field] for field in _FIELDS} for record in records]
    table = ["label", "margin", "runner_up", *(["truth"] if any(truths.values()) else []), "path"]
    if output.format == "table":
        output.show([{**row, "label": row["label"] or "(unlabelled)"} for row in records], _FIELDS, table)
    else:
        output.show(records, _FIELDS)
    for prediction in predictions:
        if prediction.reason:
            note(f"Unlabelled {prediction.path}: {prediction.reason}")

    card = Scorecard.of(truths, predictions, examples.paths)
    _note_scores(card)
    if output.html:
        from knnrs.report.labels import labels_page

        first_examples = dict(zip(reversed(examples.labels), reversed(examples.paths), strict=True))
        rows = [row | {"path": each.path} for row, each in zip(records, predictions, strict=True)]
        context = labels_page(rows, first_examples)
        output.page("labels.html", labelled=labelled.resolve(), card=card, shown=_CONFUSIONS_SHOWN, **context)


def _without_targets(examples: LabelledPictures, labelled: Path, targets: Sequence[Path]) -> LabelledPictures:
    """What is to be labelled is no example. A target that holds all of LABELLED leaves the examples alone."""
    root = labelled.resolve()
    # A link keeps its own name, as it does among the examples.
    named = {each for target in targets for each in (target.resolve(), target.parent.resolve() / target.name)}
    inside = {target for target in named if root in target.parents}

    def stays(path: Path) -> bool:
        return inside.isdisjoint((path, *path.parents))

    kept = {path: label for path, label in zip(examples.paths, examples.labels, strict=True) if stays(path)}
    if not kept:
        raise ValueError(f"all the pictures of {labelled} are to be labelled, so none is left to learn from")
    if left_out := len(examples) - len(kept):
        note(f"Not learnt from: {counted(left_out, 'picture')} of {labelled}, as they are to be labelled")
    return LabelledPictures(list(kept), list(kept.values()), [], list(filter(stays, examples.unlabelled)))


def _note_scores(card: Scorecard) -> None:
    if card.learnt_from:
        note(
            f"Not counted in the accuracy: {counted(card.learnt_from, 'picture')} that the model learnt from"
        )
    if card.total:
        note(f"Accuracy: {card.accuracy:.1%} ({card.right:,} of {card.total:,})")
    if card.confusions:
        note("Commonest confusions:")
    for truth, label, count in card.confusions[:_CONFUSIONS_SHOWN]:
        note(f"{count:5,}  {truth} taken for {label}")
