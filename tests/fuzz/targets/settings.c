/* The input as mgd.conf, as a tenant's JSON settings, and as a duration and a size. Whatever is
 * accepted can be shown, and reads back the same. */
#include "supervisor/base/settings.h"

#include "protocol/api/json.h"
#include "protocol/text/units.h"
#include "tests/fuzz/fuzz.h"

static void
check_unit(const char *text, bool (*parse)(const char *, int64_t *),
    struct mg_unit_text (*format)(int64_t))
{
	int64_t value, again;

	if (parse(text, &value))
		REQUIRE(value >= 0 && parse(format(value).text, &again) && again == value);
}

static void
check_file(const uint8_t *data, size_t size)
{
	struct config_sources sources = { .data_fd = -1, .file = "fuzzed.conf" };
	struct config config = { .settings.max_queued = -1 }, again;
	struct mg_error error;
	json_t *shown;

	fuzz_enter_scratch();
	fuzz_write_file(sources.file, data, size);
	if (!config_load(&sources, &config, &error)) {
		REQUIRE(*error.message != '\0' && config.settings.max_queued == -1);
		return;
	}
	REQUIRE(config.settings.max_running > 0 && config.settings.max_timeout > 0);
	REQUIRE((shown = config_describe(&config)) != NULL);
	sources = (struct config_sources){ .data_fd = -1, .command_line = shown };
	REQUIRE(config_load(&sources, &again, &error));
	REQUIRE(memcmp(&config.settings, &again.settings, sizeof again.settings) == 0);
	json_decref(shown);
}

static void
check_tenant(const json_t *overrides)
{
	static struct config server;
	struct settings own, again;
	struct mg_error error;
	json_t *shown;

	if (server.settings.max_timeout == 0)
		REQUIRE(config_load(&(struct config_sources){ .data_fd = -1 }, &server, &error));
	if (!settings_for_tenant(&server.settings, overrides, &own, &error))
		return;
	REQUIRE(own.max_timeout <= server.settings.max_timeout);
	REQUIRE(own.min_free_space == server.settings.min_free_space);
	shown = settings_describe_tenant(&own);
	REQUIRE(shown != NULL && settings_for_tenant(&server.settings, shown, &again, &error));
	REQUIRE(memcmp(&own, &again, sizeof own) == 0);
	json_decref(shown);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct mg_error error;
	json_t *overrides = mg_json_parse(text, size, &error);

	check_unit(text, mg_duration_parse, mg_duration_format);
	check_unit(text, mg_size_parse, mg_size_format);
	if (json_is_object(overrides))
		check_tenant(overrides);
	else
		check_file(data, size);
	json_decref(overrides);
	free(text);
	return 0;
}
