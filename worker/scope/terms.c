/* A credential's rules, and those that follow from them: what is denied stays so under each name
 * that it has had, or been copied to, since the credential was made. */
#include <stdlib.h>

#include "protocol/text/rules.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/lineage.h"
#include "worker/scope/private.h"

static size_t
count_terms(const struct scope *scope)
{
	return scope->terms.length / sizeof(struct term);
}

/* It copies the names. */
static bool
add_term(struct worker *worker, struct term term, const char *table, const char *column)
{
	term.table = strdup(table);
	term.column = column != NULL ? strdup(column) : NULL;
	if (term.table != NULL && (column == NULL || term.column != NULL) &&
	    mg_buffer_add(&worker->scope->terms, &term, sizeof term))
		return true;
	free(term.table);
	free(term.column);
	return job_fail_memory(worker);
}

static bool
deny_too(struct worker *worker, struct term wanted, const char *table, const char *column)
{
	EACH(struct term, term, &worker->scope->terms) {
		if (term->origin == wanted.origin && same_name(term->table, table) &&
		    (term->column == NULL || same_name(term->column, column))) {
			term->copied &= wanted.copied;
			return true;
		}
	}
	return add_term(worker, wanted, table, column);
}

static bool
follow(struct worker *worker, const struct lineage_step *step, bool *learnt)
{
	size_t count = count_terms(worker->scope);

	for (size_t i = 0; i < count; i++) {
		struct term *term = (struct term *)worker->scope->terms.data + i;
		struct term next = { .follows = true,
			.copied = step->from_column != NULL &&
			    (!same_name(step->from_table, step->to_table) || term->copied),
			.origin = term->origin };

		if (term->allows || !same_name(term->table, step->from_table) ||
		    (term->column != NULL && step->from_column != NULL &&
			!same_name(term->column, step->from_column)))
			continue;
		/* So the next rebuild can use the same name for its new table. */
		if (term->copied && step->from_column == NULL) {
			free(term->table);
			term->table = NULL;
		}
		if (!deny_too(worker, next, step->to_table,
			step->to_column != NULL ? step->to_column : term->column))
			return false;
	}
	*learnt |= count_terms(worker->scope) > count;
	return true;
}

static bool
leads_to_table(const struct scope *scope, size_t origin)
{
	EACH(struct term, term, &scope->terms) {
		const struct object *object = term->origin == origin && !term->copied
		    ? object_named(scope, term->table)
		    : NULL;

		if (object != NULL && object->kind != OBJECT_INDEX)
			return true;
	}
	return false;
}

/* A denied table that is not there was misspelt, or its rows may be anywhere. */
static bool
check_tables(struct worker *worker, size_t rules)
{
	const struct term *terms = (struct term *)worker->scope->terms.data;

	for (size_t i = 0; i < rules; i++)
		if (!terms[i].allows && !leads_to_table(worker->scope, i))
			return scope_refuse(worker,
			    "this credential's deny names the table %s, which the database does not "
			    "have, so it cannot tell what to keep back; ask an admin for a credential "
			    "that names today's tables",
			    terms[i].table);
	return true;
}

bool
terms_load(struct worker *worker)
{
	struct scope *scope = worker->scope;
	const char *rules = scope->rules;
	struct mg_rule rule;
	size_t count = 0;

	while (mg_rules_next(&rules, &rule))
		if (!add_term(worker, (struct term){ .allows = rule.allows, .origin = count++ },
			rule.table, rule.column[0] != '\0' ? rule.column : NULL))
			return false;
	if (*rules != '\0' || count == 0)
		return scope_refuse(worker, "this credential's rules are damaged");
	return (object_named(scope, LINEAGE_TABLE) == NULL ||
		   lineage_each(worker, scope->since_ms, follow)) &&
	    check_tables(worker, count);
}

void
terms_free(struct scope *scope)
{
	EACH(struct term, term, &scope->terms) {
		free(term->table);
		free(term->column);
	}
	mg_buffer_free(&scope->terms);
}
