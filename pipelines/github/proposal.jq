# Turns a JSON report into a title, then an empty line, then a body.
def adds: any(.results[]; .reason == "unmerged" and (.step == "encrypt-with-fallback" or .step == "re-encrypt"));
def drops: any(.results[]; .step == "drop-fallback" and .outcome == "changed");
def title:
  if .command | endswith("migrate") then "Point the backend at the migrated state"
  elif adds and drops then "Add the state encryption key to some stacks, and drop the fallback of others"
  elif adds then "Add the state encryption key, with a fallback"
  elif drops then "Drop the state encryption fallback"
  else "Apply the edits of tofuseal \(.command)" end;
# Each row is one indented line, so that no name is read as Markdown, a mention or a quick action.
def row: "    " + ("\(.stack) (\(.workspace)) \(.step): \(.outcome). \(.message)" | gsub("[[:cntrl:]\\\\]"; " ") | .[:300]);
[.results[] | select(.outcome | IN("failed", "waiting", "changed")) | select(.step != "backup" or .outcome != "changed")] as $rows
| title, "", "Made by `tofuseal \(.command)` in \($job).", "",
  ($rows | sort_by(.outcome == "changed") | .[:50][] | row),
  ($rows | length - 50 | select(. > 0) | "    and \(.) more")
