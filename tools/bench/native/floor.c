/* Plain SQLite, with nothing around it: what no server built on it can beat.
 *
 *   floor fork DATABASE SECONDS     a loop of fork, open, read one row, exit
 *   floor commit DATABASE SECONDS   a loop of one-row commits with synchronous=FULL
 *   floor fetch DATABASE SQL        steps through one query, and fetches every column */
#include <err.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/native/measure.h"

static sqlite3_stmt *
prepare(const char *path, const char *setup, const char *sql)
{
	sqlite3_stmt *statement;
	sqlite3 *db;

	if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != 0 ||
	    sqlite3_busy_timeout(db, 10000) != 0 ||
	    sqlite3_exec(db, setup, NULL, NULL, NULL) != 0 ||
	    sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != 0)
		errx(EXIT_FAILURE, "%s: %s", path, sqlite3_errmsg(db));
	return statement;
}

static bool
step(sqlite3_stmt *statement)
{
	int code = sqlite3_step(statement);

	if (code != SQLITE_ROW && code != SQLITE_DONE)
		errx(EXIT_FAILURE, "%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
	return code == SQLITE_ROW;
}

static void
fork_and_read(void *path)
{
	long key = random_key();
	pid_t child = fork();
	int status;

	if (child == 0) {
		sqlite3_stmt *select = prepare(path, "", "SELECT v FROM items WHERE id = ?");

		sqlite3_bind_int64(select, 1, key);
		_exit(!step(select) || sqlite3_column_int64(select, 0) != key + VALUE_OFFSET);
	}
	if (child == -1 || waitpid(child, &status, 0) == -1 || status != 0)
		errx(EXIT_FAILURE, "a read failed, or gave the wrong value");
}

static void
commit_row(void *insert)
{
	sqlite3_bind_int64(insert, 1, random_key());
	step(insert);
	sqlite3_reset(insert);
}

static void
repeat(void (*work)(void *), void *arg, double seconds)
{
	int64_t start_ns = mg_now_ns(), now_ns = start_ns;
	struct samples samples = { 0 };

	while ((double)(now_ns - start_ns) < seconds * MG_NS_PER_S) {
		int64_t before_ns = now_ns;

		work(arg);
		now_ns = mg_now_ns();
		samples_add(&samples, now_ns - before_ns);
	}
	samples_report(&samples, now_ns - start_ns);
}

/* Returns an integer's value, and otherwise 0. */
static int64_t
fetch_column(sqlite3_stmt *statement, int column)
{
	switch (sqlite3_column_type(statement, column)) {
	case SQLITE_INTEGER:
		return sqlite3_column_int64(statement, column);
	case SQLITE_FLOAT:
		sqlite3_column_double(statement, column);
		return 0;
	default:
		sqlite3_column_text(statement, column);
		sqlite3_column_bytes(statement, column);
		return 0;
	}
}

static void
fetch(const char *path, const char *sql)
{
	int64_t start_ns = mg_now_ns(), rows = 0, sum = 0;
	sqlite3_stmt *statement = prepare(path, "", sql);
	int columns = sqlite3_column_count(statement);

	for (; step(statement); rows++)
		for (int column = 0; column < columns; column++)
			sum += fetch_column(statement, column);
	printf("{\"ms\": %f, \"rows\": %" PRId64 ", \"sum\": %" PRId64 "}\n",
	    (double)(mg_now_ns() - start_ns) / MG_NS_PER_MS, rows, sum);
}

int
main(int argc, char **argv)
{
	const char *mode = argc == 4 ? argv[1] : "";

	sqlite3_initialize();
	if (strcmp(mode, "fork") == 0)
		repeat(fork_and_read, argv[2], parse_number(argv[3]));
	else if (strcmp(mode, "commit") == 0)
		repeat(commit_row,
		    prepare(argv[2], "PRAGMA synchronous = FULL",
			"INSERT INTO events(item, note) VALUES (?, 'ordered')"),
		    parse_number(argv[3]));
	else if (strcmp(mode, "fetch") == 0)
		fetch(argv[2], argv[3]);
	else
		errx(2, "usage: floor fork|commit DATABASE SECONDS, or floor fetch DATABASE SQL");
	return EXIT_SUCCESS;
}
