# What the scripts beside this file say when they have no usable source of SQLite.
OLDEST=3.53.2

# refuse CAUSE
refuse() {
	cat >&2 <<-TEXT
		$1
		Mudguard is built with the complete source of SQLite $OLDEST or later. Download
		  https://sqlite.org/2026/sqlite-src-3530400.zip
		or a later sqlite-src-*.zip from https://sqlite.org/download.html, and run:
		  make SQLITE_SOURCE=sqlite-src-3530400.zip
	TEXT
	exit 1
}
