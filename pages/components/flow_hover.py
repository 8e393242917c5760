"""Link the plots of a flow's figure: hovering over a pair of layers marks it in every matrix and among the ribbons."""

import streamlit as st

from core.figures.theme import PALETTE

_STYLE = f"""
.linked-cell {{fill: none; stroke: {PALETTE[3]}; stroke-width: 3px; pointer-events: none}}
.linked-faded {{opacity: 0.12 !important}}
.linked-ribbon {{opacity: 1 !important}}
.st-key-flow_hover, div:has(> .st-key-flow_hover) {{display: none}}
"""
# The script is constant, and reads only the numbers of layers: a point's customdata, and a ribbon's meta. It marks
# the drawn figure directly, since a Plotly redraw would drop the hover label.
_SCRIPT = """
window.linkLayers ??= {
  clear() {
    document.querySelectorAll(".linked-cell").forEach(frame => frame.remove());
    document.querySelectorAll(".linked-faded, .linked-ribbon").forEach(
      ribbon => ribbon.classList.remove("linked-faded", "linked-ribbon"));
  },
  mark({points: [point]}) {
    window.linkLayers.clear();
    const plot = window.linkLayers.plot, pair = point.customdata;
    if (!pair) return;
    for (const drawn of plot.querySelectorAll(".scatterlayer .trace")) {
      const layers = drawn.__data__[0].trace.meta;
      if (layers) drawn.classList.add(String(layers) === String(pair) ? "linked-ribbon" : "linked-faded");
    }
    for (const trace of plot._fullData.filter(each => each.type === "heatmap")) {
      const {xaxis: x, yaxis: y, plot: area} = plot._fullLayout._plots[trace.xaxis + trace.yaxis];
      const left = x.l2p(pair[0] - 0.5), top = y.l2p(pair[1] - 0.5);
      area.append("rect").attr({
        class: "linked-cell", x: left, y: top, width: x.l2p(pair[0] + 0.5) - left, height: y.l2p(pair[1] + 0.5) - top,
      });
    }
  },
  listen(event) {
    const plot = event.target.closest?.(".js-plotly-plot"), {mark, clear} = window.linkLayers;
    if (!plot?.layout?.meta?.linked_layers) return;
    window.linkLayers.plot = plot;
    for (const [name, listener] of [["plotly_hover", mark], ["plotly_unhover", clear]]) {
      plot.removeListener(name, listener);
      plot.on(name, listener);
    }
  },
};
document.addEventListener("mouseover", window.linkLayers.listen, true);
"""


def link_plots_by_hover() -> None:
    """Add the script to the page. It serves every linked figure that is drawn before or after."""
    st.html(f"<style>{_STYLE}</style>")
    st.container(key="flow_hover").html(f"<script>{_SCRIPT}</script>", unsafe_allow_javascript=True)
