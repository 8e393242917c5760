// An unseen link between the map and one part of the page: "rows" or "typed". It hands the server's marks to the map.
// The link of the rows also sends the map's selection back, so that a selection redraws the table alone.
export default function ({data, setStateValue}) {
  const marks = (window.encoderscopeMarks ??= {}), links = (window.encoderscopeLinks ??= {});
  const post = value => {
    marks[data.name] = value;
    window.dispatchEvent(new Event("encoderscope-marks"));
  };
  const send = event => setStateValue("selection", event.detail);
  // Streamlit calls this again for new data without cleaning up, so only the latest call of a link may listen.
  window.removeEventListener("encoderscope-selected", links[data.name]);
  links[data.name] = send;
  if (data.name === "rows") window.addEventListener("encoderscope-selected", send);
  post(data);
  return () => {
    window.removeEventListener("encoderscope-selected", send);
    if (links[data.name] === send) post(undefined);
  };
}
