/* supervisor/base/settings.h: one row per setting serves parsing, defaults, reloading and display.
 */
#pragma once
#include <jansson.h>
#include <limits.h>
#include <stdint.h>

#include "protocol/api/error.h"

/* Name, kind, default, whether a tenant may have its own. Durations are held in milliseconds,
 * sizes in bytes, and "none" as 0. An "auto" default is worked out from the machine. */
#define SETTINGS(X) \
	X(default_timeout, DURATION, "30s", true) \
	X(max_timeout, DURATION, "5m", true) \
	X(max_migration_timeout, DURATION, "24h", false) \
	X(cancel_grace, DURATION, "10ms", false) \
	X(session_cancel_grace, DURATION, "1s", false) \
	X(fence_timeout, DURATION, "30s", false) \
	X(shutdown_grace, DURATION, "2s", false) \
	X(cores, COUNT, "auto", false) \
	X(weight, COUNT, "1", true) \
	X(max_total_memory, SIZE, "auto", false) \
	X(max_running, COUNT, "auto", true) \
	X(max_queued, COUNT, "1024", true) \
	X(max_memory, SIZE, "256MiB", true) \
	X(max_temp_size, SIZE, "4GiB", true) \
	X(max_db_size, SIZE_OR_NONE, "none", true) \
	X(max_request_size, SIZE, "16MiB", true) \
	X(max_output_rows, COUNT, "1000000", true) \
	X(max_output_size, SIZE, "64MiB", true) \
	X(queries_per_worker, COUNT, "1", true) \
	X(max_sessions, COUNT, "2048", true) \
	X(idle_session_timeout, DURATION, "5m", true) \
	X(idle_transaction_timeout, DURATION, "10s", true) \
	X(cursor_ttl, DURATION, "10m", true) \
	X(foreign_keys, SWITCH, "on", true) \
	X(double_quoted_strings, SWITCH, "off", true) \
	X(receipt_retention, DURATION, "7d", false) \
	X(usage_retention, DURATION, "100d", false) \
	X(receipt_history_size, SIZE, "1GiB", false) \
	X(idempotency_retention, DURATION, "24h", false) \
	X(archive_retention, DURATION, "7d", true) \
	X(archive_lag, DURATION_OR_NONE, "none", false) \
	X(min_free_space, SIZE, "auto", false) \
	X(slow_query_threshold, DURATION, "1s", false) \
	X(insights, SWITCH, "on", true) \
	X(idle_worker_timeout, DURATION, "5s", false) \
	X(idle_template_timeout, DURATION, "10m", false)

#define SETTING_AS_FIELD(name, ...) int64_t name;
struct settings {
	SETTINGS(SETTING_AS_FIELD)
};

/* The server's settings, with those that are text. */
struct config {
	struct settings settings;
	char tls_cert[PATH_MAX], tls_key[PATH_MAX]; /* empty for none */
	char archive[PATH_MAX]; /* empty for off */
};

/* Where the server's settings come from, weakest first: defaults, the file, then each object of
 * overrides. An override is a string as in the file, or a plain number or boolean. */
struct config_sources {
	int data_fd;
	const char *file; /* --config; NULL for the data directory's, which may be missing */
	const json_t *command_line; /* --set */
	const json_t *request; /* the body of a reload; may be NULL */
};

/* Leaves *out untouched if it fails. The error names the setting, and the file and line. */
bool config_load(const struct config_sources *, struct config *out, struct mg_error *);
/* Every effective value, as text that config_load reads back. */
json_t *config_describe(const struct config *);

/* A tenant's settings: the server's, with half of max_running and max_queued, then its own. */
bool settings_for_tenant(const struct settings *server, const json_t *overrides,
    struct settings *out, struct mg_error *);
/* The settings that a tenant may have, as text. */
json_t *settings_describe_tenant(const struct settings *);
