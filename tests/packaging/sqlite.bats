# The SQLite that "make" builds, and what it says when it has no usable source.
# bats file_tags=plain
load ../lib/fixture

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

header_from() {
	make -C "$ROOT" SQLITE_DIR="$PWD/out" SQLITE_SOURCE="$PWD/$1" "$PWD/out/sqlite3.h"
}

# archive NAME VERSION FILE: a source tree with that version and one empty file.
archive() {
	mkdir -p "$1/src"
	echo "$2" >"$1/VERSION"
	touch "$1/$3"
	tar -czf "$1.tar.gz" "$1"
}

@test "a source that is missing, damaged, incomplete or old is answered with what to download" {
	echo 'not an archive' >damaged.tar.gz
	archive amalgamation 3.53.4 sqlite3.c
	archive old 3.53.1 src/parse.y
	archive older 3.9.0 src/parse.y
	while read -r file cause; do
		run -2 header_from "$file"
		assert_contains "$output" "$cause"
		assert_matches "$output" 'https://sqlite.org/.*sqlite-src-[0-9]+\.zip'
		[[ ! -e out/sqlite3.h ]]
	done <<-TABLE
		missing.zip which is not a file
		damaged.tar.gz could not be unpacked
		amalgamation.tar.gz does not hold SQLite's complete source
		old.tar.gz SQLite 3.53.1, which is too old
		older.tar.gz SQLite 3.9.0, which is too old
	TABLE
}

@test "the server runs the SQLite that was built, with every option of Debian's, and says which" {
	start_mgd
	version=$(sed -n 's/^#define SQLITE_VERSION  *"\(.*\)"/\1/p' "$ROOT/build/sqlite/sqlite3.h")
	printf '%s\n' 3.53.2 "$version" | sort --version-sort --check
	assert_equal "$(scalar 'SELECT sqlite_version()')" "$version"
	assert_equal "$(mgctl status "$DATA" --json | jq -r .sqlite_version)" "$version"

	ours=$(scalar "SELECT ' ' || group_concat(compile_options, ' ') || ' ' FROM pragma_compile_options")
	for option in $(sqlite3 :memory: 'PRAGMA compile_options' | grep -E '^(ENABLE_|LIKE_|SOUNDEX|MAX_VARIABLE)'); do
		assert_contains "$ours" " $option "
	done
	sql 'CREATE TABLE t(a); INSERT INTO t VALUES (1), (2), (3); DELETE FROM t ORDER BY a DESC LIMIT 1'
	assert_equal "$(scalar 'SELECT group_concat(a) FROM t')" 1,2
}
