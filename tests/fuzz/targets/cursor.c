/* A real cursor, edited: each line "e POKES |SUFFIX" is one try. Only the cursor as it was given
 * out leads anywhere, and only for its owner. */
#include "supervisor/service/cursor.h"

#include "supervisor/service/credentials/auth.h"
#include "tests/fuzz/rig/rig.h"

static struct cursor_text genuine;
static struct principal owner;

static void
get_cursor(void)
{
	struct answer answer;

	rig_open();
	rig.on_job = puppet_finish;
	rig_call(&answer, "POST /sql",
	    "{\"sql\": \"\", \"pagination\": {\"page_size_rows\": 1, \"projection\": [\"n\"]}}");
	answer_take(&answer, "next_cursor", genuine.text, sizeof genuine.text);
	REQUIRE(auth_check(&rig.server, rig.writer, false, &owner, NULL, NULL) == AUTH_GRANTED);
}

static void
follow(const char *text)
{
	const struct principal stranger = { .owner = mg_id_hash(text, strlen(text)) };
	bool intact = strcmp(text, genuine.text) == 0;
	struct mg_error error;
	struct position at;

	if (cursor_follow(&rig.server, text, &owner, NULL, &at, &error) != NULL)
		REQUIRE(intact && at.row == 1);
	else
		REQUIRE(!intact && error.code == MG_INVALID_SQL_CURSOR);
	REQUIRE(cursor_follow(&rig.server, text, &stranger, NULL, &at, &error) == NULL);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct step step;

	if (*genuine.text == '\0')
		get_cursor();
	follow(text);
	for (const char *rest = text; step_next(&rest, &step);) {
		char edited[sizeof genuine.text + STEP_TEXT], *exact;

		memcpy(mempcpy(edited, genuine.text, strlen(genuine.text)), step.text, step.length);
		step_poke(&step, 0, edited, strlen(genuine.text));
		exact = fuzz_text(edited, strlen(genuine.text) + step.length);
		follow(exact);
		free(exact);
	}
	free(text);
	return 0;
}
