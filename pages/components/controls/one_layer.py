"""The tabs about the probes of one task, encoder and layer."""

import streamlit as st

from core.analysis import Tables
from core.figures.controls import probes as figures
from core.figures.controls import words
from core.figures.controls.names import CONTROL_NAMES, CRITERION_NAMES
from pages.components.controls.columns import FLATTERED, meaning_of, with_intervals
from pages.components.display import chart, number, table
from pages.components.frame import plain

_COLOUR_BY = {
    "kind": "Kind",
    "width": "Width or rank",
    "weight_decay": "Weight decay",
    "learning_rate": "Learning rate",
    "steps": "Training steps",
    "dropout": "Dropout",
    "train_size": "Training size",
    "seed": "Seed",
}
_MOST_COLOURS = 12


def real_and_control(one: Tables) -> None:
    about, probes = one["tasks"].iloc[0], one["criteria"].query("not diverged").set_index("probe")
    names = dict.fromkeys([*one["picks"]["probe"], *probes.sort_values("dev_cross_entropy").index])
    name = st.selectbox("Probe", names, help="The first has the lowest loss on dev. The criteria's picks come next.")
    fits = one["fits"][one["fits"]["probe"] == name]
    chart(
        figures.real_beside_controls(fits, base_rate=about["base_rate"], label_entropy=about["label_entropy"]),
        fits,
        "real_and_control",
        caption=f"One probe, trained anew for each bar. Whiskers are 95% intervals over {about['test_rows']:,} test "
        + ("words, resampled by sentence." if about["task_kind"] == "word" else "rows."),
    )
    probe = probes.loc[name]
    with st.container(horizontal=True):
        for column, label, unit in (
            ("selectivity", "Selectivity", ""),
            ("information_gain", "Information gain", " bits"),
            ("mi_bound", "Lower bound on I(T; R)", " bits"),
        ):
            spread = f"{probe[f'{column}_low']:.3f} to {probe[f'{column}_high']:.3f}"
            st.metric(
                label,
                f"{probe[column]:.3f}{unit}",
                spread,
                delta_color="off",
                delta_arrow="off",
                help=meaning_of(column),
            )
    task, function = (CONTROL_NAMES[about[kind]].lower() for kind in ("control_task", "control_function"))
    st.caption(f"Selectivity is the gap to the control “{task}”, and information gain the gap to “{function}”.")
    if probe["flattered"]:
        st.warning(words.on_flattery(probe), icon=":material/warning:")
    shown, gaps = with_intervals(fits.assign(name=fits["control"].map(CONTROL_NAMES)), "accuracy_gap", "entropy_gap")
    splits = {
        f"{split}_{figure}": f"{split.capitalize()} {title}"
        for figure, title in (("accuracy", "acc."), ("cross_entropy", "loss"))
        for split in ("train", "dev", "test")
    }
    table(
        shown,
        "fits",
        {"name": "Fitted to", **gaps, **splits, "kept_step": "Step kept"},
        caption="Losses are in bits. Where step 0 is kept, training never beat the label frequencies on dev.",
    )
    _which_controls(one)


def _which_controls(one: Tables) -> None:
    st.subheader(f"Which controls mean something for {plain(one['tasks']['task'].iloc[0])}", anchor=False)
    lines = []
    for control in one["controls"].sort_values("meaningful", ascending=False, kind="stable").itertuples():
        badge = ""
        if not control.meaningful:
            badge = ":gray-badge[does not apply]"
        elif control.in_criteria:
            badge = f":blue-badge[behind {'selectivity' if control.replaces == 'labels' else 'information gain'}]"
        elif not control.trained:
            badge = ":orange-badge[not run: add it under Options]"
        lines.append(f"- **{CONTROL_NAMES[control.control]}.** {badge} {plain(control.note)}")
    st.markdown("\n".join(lines))


def which_probe(one: Tables) -> None:
    probes, picks = one["criteria"], one["picks"]
    choices = [name for name in _COLOUR_BY if name == "kind" or 1 < probes[name].nunique() <= _MOST_COLOURS]
    colour_by = st.selectbox("Colour by", choices, format_func=_COLOUR_BY.__getitem__, width=180)
    chart(
        figures.selectivity_against_gain(probes, picks, colour_by),
        probes,
        "selectivity_and_gain",
        caption="Each point is a probe. Picks are made on dev and drawn on test, so a pick need not lie at the edge.",
    )
    if flattered := int(probes["flattered"].sum()):
        st.warning(
            f"Information gain is flattered for {flattered:,} of {len(probes):,} probes: their control does worse than "
            f"the label frequencies, by up to {probes['control_excess'].max():.2f} bits, and that counts as gain. "
            "The lower bound needs no control and is free of this.",
            icon=":material/warning:",
        )
    st.subheader("What each criterion picks", anchor=False)
    st.markdown(plain(words.on_picks(picks)))
    named = picks.assign(name=picks["criterion"].map(CRITERION_NAMES))
    shown, config = with_intervals(named, "accuracy", "selectivity", "information_gain", "mi_bound", "t_ent", "f_acc")
    flag = {"flattered": FLATTERED} if picks["flattered"].any() else {}
    table(
        shown,
        "picks",
        {"name": "Criterion", "probe": "Its pick", **flag, **config},
        caption="Chosen on dev, reported on test, with 95% intervals. Selectivity and t_ent are the gaps in accuracy "
        "and in loss to the control task; f_acc and information gain are those to the control function.",
    )
    _agreement(one)


def _agreement(one: Tables) -> None:
    st.subheader("Do the criteria rank the probes alike?", anchor=False)
    agreement = one.get("agreement")
    st.markdown(plain(words.on_agreement(agreement)))
    if agreement is None:
        return
    first = agreement.iloc[0]
    chart(
        figures.correlations(agreement),
        agreement,
        "spearman",
        caption=f"{first['probes']:,} probes from {first['runs']:,} training runs; {first['diverged']:,} diverged "
        "and are left out. Intervals resample whole runs. All four criteria contain the real probe's score, which "
        "makes them agree wherever the controls vary little.",
    )
    pairs = [words.pair_name(line.first, line.second) for line in agreement.itertuples()]
    shown = agreement.assign(pair=pairs)
    limits = {"spearman_low": number("95% from"), "spearman_high": number("to")}
    table(shown, "agreement", {"pair": "Criteria", "spearman": "Spearman", **limits})


def capacity(one: Tables) -> None:
    about = one["tasks"].iloc[0]
    probes = figures.with_memorising(one["criteria"], one["fits"], about["control_task"])
    chart(
        figures.against_capacity(probes, base_rate=about["base_rate"]),
        probes,
        "capacity",
        caption="Lines join each shape's best probe on dev; faint points are the others. The last panel is the control "
        "task's accuracy on its training rows at the last step: how much a probe of this size can learn by heart.",
    )
