// A page that is opened days after it was made must not pass for today's.
{
  const note = document.getElementById("page-age");
  const days = Math.floor((Date.now() - Date.parse(note.dataset.made)) / 86_400_000);
  note.textContent = `That was ${days} day${days === 1 ? "" : "s"} ago, when this page was made. It knows nothing of later runs.`;
  note.hidden = days < 1;
}
