"""`report`: one HTML page that needs no other file, and a folder of its figures and tables."""

import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import matplotlib

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import SAMPLE_NOTICE, sample_test
from exist_ensemble.errors import accessing
from exist_ensemble.files import Output, Page
from exist_ensemble.inference.model import usable_manifest
from exist_ensemble.markup import templates
from exist_ensemble.progress import log
from exist_ensemble.report import assets
from exist_ensemble.report.annotators import annotators
from exist_ensemble.report.behaviour import behaviour
from exist_ensemble.report.blocks import Block, Chart
from exist_ensemble.report.confidence import confidence
from exist_ensemble.report.confusions import confusions
from exist_ensemble.report.data import ReportData, report_data
from exist_ensemble.report.figures import STYLE
from exist_ensemble.report.members import members, training_curves
from exist_ensemble.report.mistakes import mistakes
from exist_ensemble.report.scores import scores
from exist_ensemble.scoring import bootstrap

_SECTIONS = {
    "Scores": scores,
    "Labels": confusions,
    "Annotators": annotators,
    "Confidence": confidence,
    "Members": members,
    "Mistakes": mistakes,
}

Chapters = dict[str, dict[str, list[Block]]]
"""By task and section."""


def write_report(
    run: Path, golds: Sequence[Path], out: Path, reading: ReadOptions, overwrite: bool = False
) -> list[Path]:
    manifest, page = usable_manifest(run), Page(Output(out, "report", overwrite, golds))
    page.check()
    if not golds:
        log.warning(SAMPLE_NOTICE)
    with accessing(out, "write"):
        out.parent.mkdir(parents=True, exist_ok=True)
    found = report_data(
        run, manifest, golds or [sample_test(manifest.in_state("trained"))], reading
    )
    log.info("Resampling the scores and drawing the figures.")
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(), page.written() as drafts:
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        chapters, (html, folder) = _chapters(found), drafts
        for chapter, sections in chapters.items():
            for block in (block for blocks in sections.values() for block in blocks):
                assets.save(block, folder / f"{chapter.lower()}-{block.name}")
        notice = " ".join(filter(None, [SAMPLE_NOTICE * (not golds), *_choices(reading)]))
        html.write_text(_page(found, chapters, notice), encoding="utf-8", errors="replace")
    return [out, page.folder.path]


def _choices(reading: ReadOptions) -> Iterator[str]:
    """What a reader of the page could not otherwise know to have been left out."""
    starts = "It covers only the rows", "Its gold labels are from only the annotators"
    for start, choice in zip(starts, (reading.where, reading.annotators), strict=True):
        if said := [f"whose {name} is {' or '.join(values)}" for name, values in choice.items()]:
            yield f"{start} {', and '.join(said)}."


def _chapters(found: ReportData) -> Chapters:
    chapters = {
        name: {
            title: blocks
            for title, section in _SECTIONS.items()
            if (blocks := list(section(found, aligned)))
        }
        for name, aligned in found.aligned.items()
    }
    if tests := list(behaviour(found.predictor)):
        chapters["Behaviour"] = {"Kinds of post": tests}
    return chapters | {"Training": {"": list(training_curves(found))}}


def _page(found: ReportData, chapters: Chapters, notice: str) -> str:
    pages = templates("exist_ensemble.report")
    pages.filters["image"] = _image
    pages.tests["chart"] = lambda block: isinstance(block, Chart)
    return pages.get_template("page.html.jinja").render(
        run=found.run.resolve().name,
        data=found,
        chapters=chapters,
        notice=notice,
        resamples=bootstrap.RESAMPLES,
    )


def _image(chart: Chart) -> str:
    chart.figure.savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
