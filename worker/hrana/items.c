#include "worker/hrana/items.h"

bool
items_take_request(struct mg_items *items, enum mg_hrana_request *out)
{
	struct mg_value value;

	if (!mg_items_take(items, MG_ITEM_REQUEST, &value))
		return false;
	*out = (enum mg_hrana_request)value.integer;
	return true;
}

int64_t
items_take_id(struct mg_items *items)
{
	struct mg_value id;

	return mg_items_take(items, MG_ITEM_SQL_ID, &id) ? id.integer : 0;
}

struct text
items_take_text(struct mg_items *items, const struct stored *stored)
{
	struct text text = { 0 };
	const struct stored_text *found;

	if (mg_items_take(items, MG_ITEM_SQL, &text.sql))
		return text;
	text.id = items_take_id(items);
	if ((found = stored_find(stored, text.id)) != NULL)
		text.sql = (struct mg_value){
			.type = MG_TEXT, .bytes = found->sql, .length = found->length
		};
	return text;
}

/* The run of items of these two kinds that comes next. */
static struct mg_items
take_run(struct mg_items *items, enum mg_item_kind one, enum mg_item_kind other)
{
	const char *start = items->next;
	struct mg_value value;

	while (mg_items_take(items, one, &value) || mg_items_take(items, other, &value))
		continue;
	return (struct mg_items){ start, items->next };
}

bool
items_take_step(struct mg_items *items, const struct stored *stored, struct step *out)
{
	struct mg_value value;

	out->condition = take_run(items, MG_ITEM_CONDITION, MG_ITEM_CONDITION);
	if (!mg_items_take(items, MG_ITEM_STEP, &value))
		return false;
	out->want_rows = value.integer != 0;
	out->text = items_take_text(items, stored);
	out->arguments = take_run(items, MG_ITEM_PARAM, MG_ITEM_NAME);
	return true;
}

/* The JSON parser has bounded the depth. */
static bool
holds(struct mg_items *condition, const struct mg_buffer *outcomes, bool autocommit)
{
	struct mg_value item;
	enum mg_condition kind;
	size_t number, held = 0;

	if (!mg_items_take(condition, MG_ITEM_CONDITION, &item))
		return true;
	kind = (enum mg_condition)(item.integer % MG_NCONDITIONS);
	number = (size_t)(item.integer / MG_NCONDITIONS);
	if (kind == MG_IF_AUTOCOMMIT)
		return autocommit;
	if (kind == MG_IF_OK || kind == MG_IF_ERROR)
		return number < outcomes->length &&
		    outcomes->data[number] == (kind == MG_IF_OK ? SUCCEEDED : FAILED);
	for (size_t i = 0; i < number; i++)
		held += holds(condition, outcomes, autocommit);
	if (kind == MG_IF_OR)
		return held > 0;
	return held == (kind == MG_IF_AND ? number : 0);
}

bool
step_applies(const struct step *step, const struct mg_buffer *outcomes, bool autocommit)
{
	struct mg_items condition = step->condition;

	return holds(&condition, outcomes, autocommit);
}
