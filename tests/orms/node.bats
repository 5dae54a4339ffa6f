# bats file_tags=plain
load orms

# Makes the file's folder a copy of app/, with its packages and a generated Prisma client.
setup_file() {
	cp -r "$BATS_TEST_DIRNAME"/{app/.,package.json} "$BATS_FILE_TMPDIR"
	ln -s "$BATS_TEST_DIRNAME/node_modules" "$BATS_FILE_TMPDIR"
	cd "$BATS_FILE_TMPDIR" || return
	# Without these, Prisma downloads an engine that it does not need here, and looks for updates.
	PRISMA_SCHEMA_ENGINE_BINARY=/bin/true CHECKPOINT_DISABLE=1 node_modules/.bin/prisma generate
}

setup() {
	start_mgd
	cd "$BATS_TEST_TMPDIR" || return
	cp -a "$BATS_FILE_TMPDIR"/. .
	block ts dbCredentials >drizzle.config.ts
	DATABASE_TOKEN=$(mgctl token create "$DATA" --tenant default)
	export DATABASE_URL=$URL/t/default/ DATABASE_TOKEN
	export npm_config_offline=true npm_config_update_notifier=false
}

# The stage of schema.js.
version() {
	export VERSION=$1
}

kit() {
	node_modules/.bin/drizzle-kit "$@"
}

assert_children() {
	assert_equal "$(file_sql "SELECT count(*) FROM posts JOIN users ON author = users.id")" 2
}

assert_users_has() {
	assert_equal "$(file_sql "SELECT instr(sql, '$1') > 0 FROM sqlite_schema WHERE name = 'users'")" "$2"
}

@test "Drizzle: queries, push and pull; a rebuild keeps the children, and a second push finds nothing" {
	kit push
	node drizzle.js
	version 2
	run -0 kit push --verbose
	[[ $output == *"DROP TABLE "?users?*"Changes applied"* ]]
	assert_users_has AUTOINCREMENT 1
	assert_children
	run -0 kit push
	[[ $output == *"No changes detected"* ]]
	kit pull
	assert_equal "$(grep -o '^export const [a-z_]*' drizzle/schema.ts | sort | xargs)" \
		"export const posts export const users"
}

@test "Drizzle: a changed column is refused by push with advice, and migrate keeps the children" {
	version 2
	block sh "drizzle-kit generate" >migrate.sh
	bash -e migrate.sh
	node drizzle.js
	version 3
	run kit push --force
	[[ $output == *"ALTER COLUMN"*"rebuild the table"* ]]
	assert_users_has DEFAULT 0
	assert_children
	bash -e migrate.sh
	assert_users_has DEFAULT 1
	kit migrate
	assert_equal "$(file_sql "SELECT count(*) FROM __drizzle_migrations")" 2
	assert_children
}

@test "Drizzle: a push in the dialect sqlite, whose pragma would not last, stops before it rebuilds" {
	local push=(push --dialect sqlite --schema ./schema.js --url "$DATABASE_URL?authToken=$DATABASE_TOKEN")
	kit "${push[@]}"
	node drizzle.js
	version 2
	run -1 kit "${push[@]}"
	[[ $output == *foreign_keys* ]]
	assert_children
}

@test "Prisma: types, relations and transactions; its rebuild keeps the children" {
	mgctl migrate up "$DATA" prisma/migrations --tenant default --to 20240101000000
	node prisma.js
	mgctl migrate up "$DATA" prisma/migrations --tenant default
	assert_users_has "TEXT NOT NULL" 1
	assert_children
}

@test "Kysely: its migrator, introspection and transactions" {
	node kysely.js
}

@test "the JavaScript examples of docs/connecting.md print what the page says" {
	eval "$(block sh DATABASE_URL)"
	kit generate
	# shellcheck disable=SC2016 # for the inner shell
	MG_URL=$URL MG_TOKEN=$(mgctl token create "$DATA" --all-tenants --role provision) \
		examples js sh -c 'cp example "$0/example.js" && cd "$0" && node example.js' "$PWD"
}

@test "the commands of docs/connecting.md load a dump of Turso's shape and one of D1's" {
	local tenant tables="CREATE TABLE posts (author REFERENCES users); INSERT INTO posts VALUES (1);
		CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO users VALUES (1);
		DELETE FROM sqlite_sequence; INSERT INTO sqlite_sequence VALUES ('users', 5);"
	echo "PRAGMA foreign_keys=OFF; BEGIN TRANSACTION; $tables COMMIT;" >turso.sql
	echo "PRAGMA defer_foreign_keys=TRUE; $tables" >d1.sql
	block sh from-turso | bash -e
	for tenant in from-turso from-d1; do
		assert_equal "$(file_sql "SELECT * FROM posts, users, sqlite_sequence" "$tenant")" "1|1|users|5"
	done
}
