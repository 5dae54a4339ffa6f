#include "supervisor/base/settings.h"

#include <bsd/stdlib.h>
#include <bsd/string.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "protocol/text/suggest.h"
#include "protocol/text/units.h"
#include "shm/index.h"
#include "supervisor/base/machine.h"
#include "supervisor/base/settings_file.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define HOUR_MS INT64_C(3600000)
#define YEAR_MS (HOUR_MS * 24 * 365)

#define MOST_RUNNING 4096
#define MOST_QUEUED 32768
#define RUNNING_PER_CORE 8
#define LEAST_AUTO_RUNNING 16
#define FREE_SPACE_DIVISOR 20
#define AUTO_MEMORY_PERCENT 75 /* the rest is for the kernel's cache of the databases */
_Static_assert(MOST_RUNNING + MOST_QUEUED <= MG_INDEX_ENTRIES * 3 / 4,
    "sessions, upkeep and idle tenants' first queries need index entries beyond these");

/* Stands for "auto" until every source has been read. */
#define AUTO (-1)

enum kind {
	DURATION,
	DURATION_OR_NONE,
	COUNT,
	SIZE,
	SIZE_OR_NONE,
	SWITCH,
	PATH,
	PLACE /* a path or an address, or off */
};

struct setting {
	const char *name;
	enum kind kind;
	const char *initial;
	bool per_tenant;
	size_t offset; /* in struct config */
};

#define FIELD(name) offsetof(struct config, settings.name)
#define AS_ROW(name, kind, initial, per_tenant) { #name, kind, initial, per_tenant, FIELD(name) },
static const struct setting table[] = { { "tls_cert", PATH, "none", false,
					    offsetof(struct config, tls_cert) },
	{ "tls_key", PATH, "none", false, offsetof(struct config, tls_key) },
	{ "archive", PLACE, MG_DIR_ARCHIVE, false, offsetof(struct config, archive) },
	SETTINGS(AS_ROW) };
#define TABLE_END (table + sizeof table / sizeof table[0])
_Static_assert(offsetof(struct config, settings) == 0, "a tenant's settings use the same offsets");

struct range {
	int64_t least, most;
};

static const struct {
	const char *expected;
	struct range range;
} kinds[] = {
	[DURATION] = { "a duration with its unit, such as 250ms, 5s, 2m or 24h",
	    { 1, 10 * YEAR_MS } },
	[DURATION_OR_NONE] = { "a duration such as 250ms or 5s, or none", { 1, HOUR_MS } },
	[COUNT] = { "a whole number in plain digits", { 1, MG_JSON_MAX_SAFE } },
	[SIZE] = { "a size such as 512KiB, 64MiB or 4GiB", { 1, INT64_MAX } },
	[SIZE_OR_NONE] = { "a size such as 64MiB or 4GiB, or none", { 1, INT64_MAX } },
	[SWITCH] = { "on or off", { 0, 1 } },
};

/* The settings whose range is not that of their kind. */
static const struct {
	size_t offset;
	struct range range;
} ranges[] = {
	{ FIELD(cancel_grace), { 1, HOUR_MS } },
	{ FIELD(session_cancel_grace), { 1, HOUR_MS } },
	{ FIELD(cores), { 1, 4096 } },
	{ FIELD(weight), { 1, 1000 } },
	{ FIELD(max_total_memory), { 16 * MIB, INT64_MAX } },
	{ FIELD(max_running), { 1, MOST_RUNNING } },
	{ FIELD(max_queued), { 1, MOST_QUEUED } },
	{ FIELD(max_memory), { 4 * MIB, 1024 * GIB } },
	{ FIELD(max_request_size), { 1, GIB } },
	{ FIELD(queries_per_worker), { 1, 1000000000 } },
	{ FIELD(max_sessions), { 1, 16384 } },
	{ FIELD(min_free_space), { 0, INT64_MAX } },
};

/* The first word for a value is the one that is shown. */
static const struct {
	enum kind kind;
	const char *word;
	int64_t value;
} words[] = {
	{ SWITCH, "on", 1 },
	{ SWITCH, "off", 0 },
	{ SWITCH, "true", 1 },
	{ SWITCH, "false", 0 },
	{ SWITCH, "yes", 1 },
	{ SWITCH, "no", 0 },
	{ SWITCH, "1", 1 },
	{ SWITCH, "0", 0 },
	{ SIZE_OR_NONE, "none", 0 },
	{ DURATION_OR_NONE, "none", 0 },
};

/* What is being set: a struct config, or for a tenant a struct settings. */
struct target {
	void *base;
	bool tenant;
};

static struct range
range_of(const struct setting *setting)
{
	for (size_t i = 0; i < sizeof ranges / sizeof ranges[0]; i++)
		if (ranges[i].offset == setting->offset)
			return ranges[i].range;
	return kinds[setting->kind].range;
}

static struct mg_unit_text
format_value(enum kind kind, int64_t value)
{
	struct mg_unit_text out;

	for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
		if (words[i].kind == kind && words[i].value == value) {
			strlcpy(out.text, words[i].word, sizeof out.text);
			return out;
		}
	}
	if (kind == DURATION || kind == DURATION_OR_NONE)
		return mg_duration_format(value);
	if (kind != COUNT)
		return mg_size_format(value);
	snprintf(out.text, sizeof out.text, "%" PRId64, value);
	return out;
}

static bool
parse_word(const struct setting *setting, const char *text, int64_t *out)
{
	for (size_t i = 0; i < sizeof words / sizeof words[0]; i++) {
		if (words[i].kind == setting->kind && strcasecmp(words[i].word, text) == 0) {
			*out = words[i].value;
			return true;
		}
	}
	*out = AUTO;
	return strcasecmp(text, "auto") == 0 && strcmp(setting->initial, "auto") == 0;
}

static bool
parse_amount(enum kind kind, const char *text, int64_t *out)
{
	const char *problem;

	switch (kind) {
	case DURATION:
	case DURATION_OR_NONE:
		/* For a bare 0, the error should say that it is too small, not that it lacks a
		 * unit. */
		return mg_duration_parse(strcmp(text, "0") == 0 ? "0s" : text, out);
	case SIZE:
	case SIZE_OR_NONE:
		return mg_size_parse(text, out);
	case COUNT:
		*out = strtonum(text, INT64_MIN, INT64_MAX, &problem);
		return problem == NULL;
	default:
		return false;
	}
}

static bool
set_number(const struct setting *setting, const char *text, int64_t *field, struct mg_error *error)
{
	struct range range = range_of(setting);
	enum kind kind = setting->kind;

	if (parse_word(setting, text, field))
		return true;
	if (!parse_amount(kind, text, field))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s must be %s, not \"%.80s\"",
		    setting->name, kinds[kind].expected, text);
	if (*field < range.least)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
		    "%s must be at least %s%s, not %.80s", setting->name,
		    format_value(kind, range.least).text,
		    kind == SIZE_OR_NONE ? ", or none for no limit" : "", text);
	if (*field > range.most)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s must be at most %s, not %.80s",
		    setting->name, format_value(kind, range.most).text, text);
	return true;
}

/* The word that stands for an empty text; NULL for a kind that is a number. */
static const char *
empty_word(enum kind kind)
{
	return kind == PATH ? "none" : kind == PLACE ? "off" : NULL;
}

static bool
set_value(const struct setting *setting, const char *text, void *base, struct mg_error *error)
{
	void *field = (char *)base + setting->offset;
	const char *empty = empty_word(setting->kind);

	if (empty == NULL)
		return set_number(setting, text, field, error);
	if (strlcpy(field, strcasecmp(text, empty) == 0 ? "" : text, PATH_MAX) >= PATH_MAX)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s is longer than a path can be",
		    setting->name);
	return true;
}

static bool
set_named(void *arg, const char *name, const char *text, struct mg_error *error)
{
	const struct target *target = arg;
	struct mg_suggestion nearest = { .typed = name };

	for (const struct setting *setting = table; setting < TABLE_END; setting++) {
		bool allowed = setting->per_tenant || !target->tenant;

		if (strcmp(setting->name, name) == 0)
			return allowed
			    ? set_value(setting, text, target->base, error)
			    : mg_fail(error, MG_INVALID_QUERY_OPTIONS,
				  "%s is a setting of the whole server, not of a tenant", name);
		if (allowed)
			mg_suggest(&nearest, setting->name);
	}
	if (nearest.best == NULL)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "unknown setting \"%.80s\"", name);
	return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "unknown setting \"%s\"; did you mean %s?",
	    name, nearest.best);
}

static bool
set_from_json(struct target *target, const json_t *overrides, struct mg_error *error)
{
	const char *name;
	json_t *value;

	if (overrides != NULL && !json_is_object(overrides) && !json_is_null(overrides))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "settings must be a JSON object");
	json_object_foreach((json_t *)overrides, name, value) {
		const char *text = mg_json_cstring(value);
		char plain[64] = "";

		if (json_is_null(value))
			continue;
		if (text == NULL && !json_is_number(value) && !json_is_boolean(value))
			return mg_fail(error, MG_INVALID_QUERY_OPTIONS,
			    "%.80s must be a string, a number or a boolean", name);
		if (text == NULL)
			json_dumpb(value, plain, sizeof plain - 1, JSON_ENCODE_ANY);
		if (!set_named(target, name, text != NULL ? text : plain, error))
			return false;
	}
	return true;
}

static void
follow_machine(struct settings *settings)
{
	struct machine machine = machine_measure();

	if (settings->cores == AUTO)
		settings->cores = machine.cores;
	if (settings->max_total_memory == AUTO)
		settings->max_total_memory =
		    MAX(machine.memory_bytes / MIB * AUTO_MEMORY_PERCENT / 100, 16) * MIB;
	if (settings->max_running == AUTO)
		settings->max_running =
		    MIN(MAX(settings->cores * RUNNING_PER_CORE, LEAST_AUTO_RUNNING), MOST_RUNNING);
}

static int64_t
auto_min_free_space(int data_fd)
{
	struct statvfs disk;

	if (fstatvfs(data_fd, &disk) == -1)
		return GIB;
	return MIN(GIB, (int64_t)(disk.f_blocks * disk.f_frsize / FREE_SPACE_DIVISOR));
}

bool
config_load(const struct config_sources *sources, struct config *out, struct mg_error *error)
{
	struct config config = { 0 };
	struct target target = { &config, false };
	bool has_cert;

	for (const struct setting *setting = table; setting < TABLE_END; setting++)
		if (!set_value(setting, setting->initial, &config, error))
			return false;
	if (!settings_file_read(sources->data_fd, sources->file, set_named, &target, error) ||
	    !set_from_json(&target, sources->command_line, error) ||
	    !set_from_json(&target, sources->request, error))
		return false;
	has_cert = config.tls_cert[0] != '\0';
	if (has_cert != (config.tls_key[0] != '\0'))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s is set, so %s must be set too",
		    has_cert ? "tls_cert" : "tls_key", has_cert ? "tls_key" : "tls_cert");
	follow_machine(&config.settings);
	if (config.settings.min_free_space == AUTO)
		config.settings.min_free_space = auto_min_free_space(sources->data_fd);
	*out = config;
	return true;
}

bool
settings_for_tenant(const struct settings *server, const json_t *overrides, struct settings *out,
    struct mg_error *error)
{
	struct settings own = *server;

	own.max_running = AUTO;
	own.max_queued = MAX(1, server->max_queued / 2);
	own.max_sessions = server->max_sessions - server->max_sessions / 4;
	if (!set_from_json(&(struct target){ &own, true }, overrides, error))
		return false;
	if (own.max_running == AUTO)
		own.max_running = MAX(1, server->max_running / 2);
	/* Lowered and not refused, because a reload can bring the server's below it. */
	own.max_timeout = MIN(own.max_timeout, server->max_timeout);
	*out = own;
	return true;
}

static json_t *
describe_value(const struct setting *setting, const void *base)
{
	const void *field = (const char *)base + setting->offset;
	const char *empty = empty_word(setting->kind);

	if (empty != NULL)
		return mg_json_text(*(const char *)field != '\0' ? field : empty);
	return json_string(format_value(setting->kind, *(const int64_t *)field).text);
}

static json_t *
describe(const void *base, bool tenant)
{
	json_t *object = json_object();

	for (const struct setting *setting = table; setting < TABLE_END; setting++) {
		if ((setting->per_tenant || !tenant) &&
		    json_object_set_new(object, setting->name, describe_value(setting, base)) ==
			-1) {
			json_decref(object);
			return NULL;
		}
	}
	return object;
}

json_t *
config_describe(const struct config *config)
{
	return describe(config, false);
}

json_t *
settings_describe_tenant(const struct settings *settings)
{
	return describe(settings, true);
}
