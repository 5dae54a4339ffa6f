#include "supervisor/store/catalog/token.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/store/catalog/folder.h"

#define TOKEN_MIN 32
#define TOKEN_MAX 256
#define BLANKS " \t\r\n"
#define HASH_WORD "hash " /* no token has a space */

static bool
parse(const char *text, struct file_token *token)
{
	bool hashed = strncmp(text, HASH_WORD, strlen(HASH_WORD)) == 0;
	const char *word = hashed ? text + strlen(HASH_WORD) : text;
	size_t length = strcspn(word, BLANKS);

	if (length < TOKEN_MIN || length > TOKEN_MAX ||
	    word[length + strspn(word + length, BLANKS)] != '\0')
		return false;
	if (hashed)
		return mg_id_parse(word, length, &token->hash);
	token->hash = mg_id_hash(word, length);
	if (strncmp(word, "mg_", strlen("mg_")) != 0 ||
	    !mg_id_parse(word + strlen("mg_"), 2 * sizeof token->id.bytes, &token->id))
		token->id = (struct mg_id){ { 0 } };
	return true;
}

bool
token_file_read(struct file_token *token, struct mg_error *error)
{
	MG_AUTO_FD fd = open(MG_FILE_TOKEN, O_RDONLY | O_CLOEXEC);
	char text[TOKEN_MAX + sizeof "\r\n" + 1] = "";
	struct stat status;
	bool ok;

	if (fd == -1 || fstat(fd, &status) == -1 || read(fd, text, sizeof text - 1) == -1)
		return mg_fail_errno(error, "could not read " MG_FILE_TOKEN);
	*token = (struct file_token){ .written_ms = status.st_mtime * 1000 };
	ok = parse(text, token);
	sodium_memzero(text, sizeof text);
	return ok ||
	    mg_fail(error, MG_QUERY_FAILED,
		MG_FILE_TOKEN " must hold one token of %d to %d characters;"
			      " remove it to have a new one made",
		TOKEN_MIN, TOKEN_MAX);
}

bool
token_file_write_hash(const struct mg_id *hash, struct mg_error *error)
{
	char text[sizeof HASH_WORD + sizeof(struct mg_id_text)];

	snprintf(text, sizeof text, HASH_WORD "%s", mg_id_format(hash).text);
	return folder_write(".", MG_FILE_TOKEN, text, true, error);
}
