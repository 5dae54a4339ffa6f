# sanitizer_reports DIR: prints the reports in the mgd logs below DIR; true if there are any.
# A sandboxed worker cannot open a report file. It writes to the log that it inherited: either the
# report, or, under an embedded mgd, the complaint that it could not open that file.
sanitizer_reports() {
	grep -rhaE -A40 -D skip --include='mgd*.log' -s \
		"(ERROR|WARNING|SUMMARY): [A-Za-z]+Sanitizer|Sanitizer has encountered|: runtime error: |ERROR: Can't (open file|create directory)" \
		"$1" | grep ''
}
