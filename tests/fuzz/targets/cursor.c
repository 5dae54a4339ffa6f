/* A real cursor, edited: each line "e POKES |SUFFIX" is one try. Only the cursor as it was given
 * out leads anywhere, and only for its owner. */
#include "supervisor/service/cursor.h"

#include "supervisor/net/authorization.h"
#include "tests/fuzz/rig/rig.h"

static char genuine[CURSOR_TEXT_SIZE];
static struct principal owner;

static void
get_cursor(void)
{
	struct answer answer;

	rig_open();
	rig.on_job = puppet_finish;
	rig_call(&answer, "POST /sql",
	    "{\"sql\": \"\", \"pagination\": {\"page_size_rows\": 1, \"projection\": [\"n\"]}}");
	answer_take(&answer, "next_cursor", genuine, sizeof genuine);
	REQUIRE(authorization_verify(rig.server.service.auth, rig.writer, false, &owner, NULL,
		    NULL) == AUTH_GRANTED);
}

static bool
note_row(void *row, const struct page *page, struct mg_error *error)
{
	(void)error;
	*(uint64_t *)row = page->first_row;
	return true;
}

static void
follow(const char *text)
{
	const struct principal stranger = { .owner = mg_id_hash(text, strlen(text)) };
	bool intact = strcmp(text, genuine) == 0;
	struct mg_error error;
	uint64_t row = 0;

	if (cursors_next(rig.server.service.cursors, text, &owner, NULL, note_row, &row, &error))
		REQUIRE(intact && row == 1);
	else
		REQUIRE(!intact && error.code == MG_INVALID_SQL_CURSOR);
	REQUIRE(!cursors_next(
	    rig.server.service.cursors, text, &stranger, NULL, note_row, &row, &error));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_text(data, size);
	struct step step;

	if (*genuine == '\0')
		get_cursor();
	follow(text);
	for (const char *rest = text; step_next(&rest, &step);) {
		char edited[sizeof genuine + STEP_TEXT], *exact;

		memcpy(mempcpy(edited, genuine, strlen(genuine)), step.text, step.length);
		step_poke(&step, 0, edited, strlen(genuine));
		exact = fuzz_text(edited, strlen(genuine) + step.length);
		follow(exact);
		free(exact);
	}
	free(text);
	return 0;
}
