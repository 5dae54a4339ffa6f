#include "supervisor/store/objects/s3/xml.h"

#include <expat.h>
#include <string.h>

struct reader {
	const char *root;
	bool begun, right_root;
	struct mg_buffer text;
	void (*visit)(void *, const char *name, const char *text);
	void *arg;
};

static void
element_began(void *arg, const char *name, const char **attributes)
{
	struct reader *reader = arg;

	(void)attributes;
	if (!reader->begun)
		reader->right_root = strcmp(name, reader->root) == 0;
	reader->begun = true;
	reader->text.length = 0;
}

static void
text_came(void *arg, const char *text, int length)
{
	mg_buffer_add(&((struct reader *)arg)->text, text, (size_t)length);
}

static void
element_ended(void *arg, const char *name)
{
	struct reader *reader = arg;

	if (reader->right_root && !reader->text.failed)
		reader->visit(reader->arg, name, reader->text.length > 0 ? reader->text.data : "");
	reader->text.length = 0;
}

bool
xml_each(const struct mg_buffer *document, const char *root,
    void (*visit)(void *, const char *name, const char *text), void *arg)
{
	struct reader reader = { .root = root, .visit = visit, .arg = arg };
	XML_Parser parser = document->length > 0 ? XML_ParserCreate(NULL) : NULL;

	if (parser == NULL)
		return false;
	XML_SetUserData(parser, &reader);
	XML_SetElementHandler(parser, element_began, element_ended);
	XML_SetCharacterDataHandler(parser, text_came);

	/* A slow reply is kept alive with white space, which may come before the declaration. */
	size_t blank = strspn(document->data, " \r\n");
	bool ok = XML_Parse(parser, document->data + blank, (int)(document->length - blank),
		      XML_TRUE) == XML_STATUS_OK &&
	    reader.right_root && !reader.text.failed;

	XML_ParserFree(parser);
	mg_buffer_free(&reader.text);
	return ok;
}

struct search {
	const char *name;
	struct mg_buffer *text;
};

static void
keep_if_named(void *arg, const char *name, const char *text)
{
	const struct search *search = arg;

	if (search->text->length == 0 && strcmp(name, search->name) == 0)
		mg_buffer_puts(search->text, text);
}

bool
xml_find(
    const struct mg_buffer *document, const char *root, const char *name, struct mg_buffer *text)
{
	return xml_each(document, root, keep_if_named, &(struct search){ name, text }) &&
	    text->length > 0;
}
