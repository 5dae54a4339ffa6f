# runbook HEADING: the commands under it in docs/archive.md.
runbook() {
	awk -v heading="### $1" '/^##/ { inside = $0 == heading } /^```/ { code = $0 == "```sh"; next }
		inside && code' "$ROOT/docs/archive.md"
}
