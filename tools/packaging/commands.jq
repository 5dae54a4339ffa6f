# From "mgctl commands --json", prints $page, which is mgctl(8), with its COMMANDS section renewed.
def escaped: gsub("\\\\"; "\\e") | gsub("-"; "\\-") | gsub("'"; "\\(aq");
def line: sub("^\\."; "\\&.");
def sentences:
  gsub("\\. +"; ".\n") | split("\n")
  | map(if . == "" then ".Pp" else escaped | scan("\\S.{0,76}(?= |$)|\\S+") | line end)[];

def option:
  ".It \(if .letter then "Fl \(.letter) , " else "" end)Fl -\(.name)"
    + (if .value then " Ar \(.value)" else "" end) + (if .repeats then " ..." else "" end),
  (.help + "." | sentences);

def command:
  ".Ss \(.command)",
  ".Nm Cm \(.command)\(if .arguments then " Ar \(.arguments)" else "" end)",
  ".Pp",
  ([.summary + ".", .details // empty] | join(" ") | sentences),
  (select(.options != []) | ".Bl -tag -width Ds", (.options[] | option), ".El"),
  ".Bd -literal -offset indent", (.examples[] | escaped | line), ".Ed";

($page | sub("(?<=\\.Sh COMMANDS\n)[\\s\\S]*"; "")),
(.[] | command + "\n"),
($page | match("\\.Sh ENVIRONMENT\n[\\s\\S]*").string)
