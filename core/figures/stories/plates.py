"""The main figures of a result, and what is said under them."""

from core.analysis import Tables
from core.figures.shapes import Plate
from core.figures.stories import charts
from core.figures.stories.names import ablated, ablation_lines, leading_metric, main_lines, metric_name, set_names

METHOD = (
    "UNION (Guan and Huang 2020) trains an encoder to tell human stories from copies spoiled by repetition, "
    "substitution, reordering and negation, and scores a story by the chance that a person wrote it. By default the "
    "copies include harder variants than the paper's, and a further loss tells which sentences were changed. The "
    "checkpoint is chosen on held-out spoiled stories; no metric computed here sees a rating. The 95% intervals and "
    "the paired tests resample whole contexts. They cover the choice of stories, not the seed of a training."
)
CAPTIONS = {
    "agreement": "Lines are 95% intervals over the choice of stories. Zero is no agreement.",
    "scatter": "The stories are sorted by score and cut into fifths. A good metric's line rises.",
    "errors": "Pearson on the stories with one kind of error, named by 40% of their raters or more, together with "
    "those in which no rater found any. Hover for the counts: small groups give wide intervals.",
    "drift": "The stories are reweighted towards bad ones (left) and good ones (right). A flat line holds up.",
    "generators": "Lines are 95% intervals over the choice of contexts.",
    "ablations": "Each scorer saw as many examples. The paired 95% intervals cover the choice of stories and not the "
    "seed, which can move a short training as much as any part.",
    "curves": "AUC is the chance that a held-out human story scores above a spoiled one; 0.5 is guessing. The weights "
    "at its highest point are kept.",
}


def gallery(tables: Tables) -> list[Plate]:
    drawn = []
    for name in set_names(tables):
        if len(rated := main_lines(tables, "correlations", name)):
            lead, bins = leading_metric(rated), main_lines(tables, "bins", name)
            drawn += [
                ("agreement", f"Agreement with people on {name}", charts.agreement_dots(rated)),
                ("scatter", f"Ratings by score on {name}", charts.scatter(bins[bins["metric"] == lead])),
                ("drift", f"Quality drift on {name}", charts.drift_curves(main_lines(tables, "drift", name), [lead])),
            ]
        if len(errors := main_lines(tables, "by_error", name)):
            drawn.append(("errors", f"By kind of error on {name}", charts.error_grid(errors)))
        if len(parts := ablation_lines(tables, name)):
            drawn.append(("ablations", f"Ablations on {name}", charts.ablation_dots(parts)))
        generators = main_lines(tables, "generators", name)
        if len(generators) and (rated.empty or generators["generator"].nunique() > 1):
            lines = generators[generators["metric"] == leading_metric(generators)]
            drawn.append(("generators", f"Generators of {name}", charts.generator_dots(lines)))
    for metric, lines in tables["curves"].groupby("metric", sort=False) if "curves" in tables else ():
        if metric not in ablated(tables):
            drawn.append(("curves", f"The training of {metric_name(metric)}", charts.training_curves(lines)))
    return [Plate(title, figure, CAPTIONS[kind]) for kind, title, figure in drawn]
