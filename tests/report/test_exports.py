import csv
import shutil

from benchmark.metrics.registry import METRICS
from benchmark.ranking.entries import Estimate
from benchmark.ranking.tables import Table, mark_best
from benchmark.report.charts import Chart, Panel, Series
from benchmark.report.citations import BIBLIOGRAPHY_PATH, load_bibliography
from benchmark.report.figures import draw_chart
from benchmark.report.latex import format_latex_table
from tests.helpers import list_options
from tests.report.latex import compile_document, list_log_problems


def test_csv_escapes_formulas_and_every_export_explains_its_markers_and_metric(report_directory):
    paths = report_directory.glob("tables/*.csv")
    values = [value for path in paths for row in csv.reader(path.read_text().splitlines()) for value in row]
    assert "'=1+1 †‡" in values and not [value for value in values if value.startswith("=")]
    exports = [*report_directory.glob("tables/models-with*top-k*"), *report_directory.glob("figures/models-with*.tex")]
    assert len(exports) == 4
    for text in (path.read_text() for path in exports):
        assert all(
            part in text
            for part in ("used the test labels", "looks ahead", "published baseline", "harmonic", "Simulated")
        )


def test_latex_marks_the_best_and_second_best_and_has_a_caption_and_a_label():
    column = mark_best([Estimate(0.2), Estimate(0.1, 0.01), Estimate(0.3), "failed"], "false_alarm_rate")
    latex = format_latex_table(Table("Rates", ["Method", "Rate"], [["m", value] for value in column]), "rates")
    assert r"m & \underline{0.200} \\" in latex and r"m & \textbf{0.100} {\scriptsize $\pm$ 0.010} \\" in latex
    assert r"m & 0.300 \\" in latex and r"\caption{Rates." in latex and r"\label{tab:rates}" in latex


def test_every_float_and_reference_compiles_without_an_overfull_box(report_directory, tmp_path, require_latex):
    directory = shutil.copytree(report_directory, tmp_path / "report")
    shutil.copy(BIBLIOGRAPHY_PATH, directory)
    document = (directory / "report.tex").read_text()
    paths = [path.relative_to(directory).with_suffix("") for path in directory.glob("*/*.tex")]
    others = "".join(rf"\input{{{path}}}\clearpage" for path in paths if f"{{{path}}}" not in document)
    (directory / "all.tex").write_text(document.replace(r"\end{document}", rf"\nocite{{*}}{others}\end{{document}}"))
    assert "top-channels" in others and r"MSL~\cite{hundman2018}" in document and r"a\_b\&c\%" in document
    assert list_log_problems(compile_document(directory, "all")) == []


def test_bibliography_has_the_sources_used_and_names_only_shipped_options(report_directory):
    bibtex, bibliography = (report_directory / "references.bib").read_text(), load_bibliography()
    assert "{malhotra2016," in bibtex and "{su2019," not in bibtex and "{paparrizos2022," in bibtex
    assert len(bibliography) == BIBLIOGRAPHY_PATH.read_text().count("\n@")
    cited = {option for _, options in bibliography.values() for option in options}
    assert {option.removeprefix("metric=") for option in cited if option.startswith("metric=")} <= set(METRICS)
    assert {name for name in list_options("dataset") if f"dataset={name}" not in cited} == {
        *("files", "synthetic", "path_sim", "path_sim_full", "path_sim_small")
    }


def test_figure_is_a_vector_graphic_at_column_width_without_title_or_notes():
    panels = [Panel("MSL", [Series("a", [0.1, 0.2], [0, 1])])]
    figure = draw_chart(Chart("The title", ["The note"], "Fc1", "", panels, ["a"], y_categories=["UAE", "PCA"]))
    texts = {text.get_text() for text in [*figure.texts, *figure.axes[0].texts]}
    assert texts - {""} == {"MSL", "Fc1", "UAE", "PCA"}
    pdf = figure.render_file("pdf")
    assert b"/MediaBox [ 0 0 237.6 " in pdf and b"/Subtype /Image" not in pdf and b"/Type3" not in pdf
