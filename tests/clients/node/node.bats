# bats file_tags=plain
load ../../lib/fixture
load package

run_cases() {
	cp "$BATS_TEST_DIRNAME"/*.mjs "$BATS_TEST_TMPDIR"
	start_mgd --set max_running=64
	cd "$BATS_TEST_TMPDIR" && node --expose-gc "$1"
}

@test "TypeScript: signals, threads, and the lives of handles" {
	run_cases control.mjs
}

@test "TypeScript: values, arguments, streams and other routes" {
	run_cases data.mjs
}

@test "TypeScript: transactions, migrations and Drizzle" {
	run_cases transactions.mjs
}

@test "TypeScript: a worker thread that ends as it is lent a session leaves nothing behind" {
	start_mgd
	cd "$BATS_TEST_TMPDIR"
	rm node_modules
	mkdir -p node_modules/mudguard/native/lib
	cp -r "$BUILD"/node/node_modules/mudguard/{package.json,dist} node_modules/mudguard
	cp "$BUILD/tests/clients/spy.node" node_modules/mudguard/native/lib/mudguard.node
	prints "references: some made, 0 left" node "$(staged "$BATS_TEST_DIRNAME/ending.mjs")"
}

@test "every example of docs/clients/typescript.md prints what the page says, and type-checks" {
	start_mgd
	MG_URL=$URL MG_TOKEN=$ADMIN_TOKEN python3 "$ROOT/tests/clients/examples.py" \
		"$ROOT/docs/clients/typescript.md" ts example.mts \
		sh -c 'cp example.mts run.mjs && node run.mjs'
	cd "$BATS_TEST_TMPDIR"
	"$ROOT/tools/node/node_modules/.bin/tsc" --strict --noEmit --skipLibCheck --module node16 \
		--target es2022 --lib es2022 --types node ./*/example.mts
}

@test "the npm tarball, installed elsewhere, runs embedded and remote, and says what it lacks" {
	local node query='import { Database } from "mudguard";
		const auth = process.argv[2] && { bearerToken: process.argv[2] };
		const db = await Database.open(process.argv[1], { create: true, auth });
		console.log((await db.sqlRows("SELECT 6 * 7 AS n"))[0].n);'
	node=$(command -v node)
	start_mgd
	rm "$BATS_TEST_TMPDIR/node_modules"
	mkdir "$BATS_TEST_TMPDIR/app"
	cd "$BATS_TEST_TMPDIR/app"
	npm install --offline --no-audit --no-fund --no-update-notifier --prefix . "$BUILD"/mudguard-*.tgz
	app() { PATH=/nowhere "$node" --input-type=module -e "$query" "$@"; }

	prints 42 app ./data
	rm node_modules/mudguard/native/bin/mgd
	prints 42 app "$URL" "$ADMIN_TOKEN"
	run -1 app ./other
	assert_contains "$output" "set MG_MGD to the path of mgd"
	MG_MGD=$BUILD/bin/mgd prints 42 app ./other
	rm node_modules/mudguard/native/lib/mudguard.node
	run -1 app ./data
	assert_contains "$output" "mudguard could not load its addon"
}
