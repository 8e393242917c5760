"""Tables to Plotly figures and to findings in words. Every function here is pure."""
