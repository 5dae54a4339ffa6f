# bats file_tags=plain
load ../lib/fixture
load packaging

# Creates a tenant and writes to it, stops a runaway write twice, and finds that receipts and data agree.
main_job() {
	local id client code=0 runaway="INSERT INTO t $ENDLESS"
	start_mgd
	assert_equal "$(readlink "/proc/$(fork_server)/exe")" "$PREFIX/libexec/mudguard/mg-worker"
	mgctl tenant create "$DATA" acme
	mgctl sql "$DATA" -t acme "CREATE TABLE t(n); INSERT INTO t VALUES (20), (22)"
	run -124 mgctl sql "$DATA" -t acme --timeout-ms 50 "$runaway"

	id=$(new_id)
	mgctl sql "$DATA" -t acme --query-id "$id" "$runaway" 3>&- &
	client=$!
	in_tenant acme wait_for_state "$id" executing
	mgctl kill "$DATA" "$id"
	wait "$client" || code=$?
	assert_equal "$code" 130
	assert_equal "$(mgctl status "$DATA" "$id" --tenant acme --json | jq .committed)" false

	stop_mgd
	prints '[{"n":42}]' mgctl sql "$DATA" -t acme --json "SELECT sum(n) AS n FROM t"
}

fork_server() {
	pgrep -o -P "$MGD_PID"
}

@test "the programs of the package run the main job" {
	dpkg-deb --extract "$ROOT"/build/mudguard_*.deb root
	mv root/usr "$PREFIX"
	main_job
}

@test "the package needs libcurl, and its scripts neither restart mgd nor touch its data" {
	assert_contains "$(dpkg-deb --field "$ROOT"/build/mudguard_*.deb Depends)" libcurl3-gnutls
	dpkg-deb --control "$ROOT"/build/mudguard_*.deb control
	assert_contains "$(<control/postinst)" systemd-sysusers
	assert_lacks "$(cat control/p*)" restart
	assert_lacks "$(cat control/p* && dpkg-deb --contents "$ROOT"/build/mudguard_*.deb)" /var/lib/mudguard
}

@test "installed programs run the main job without the checkout" {
	from_checkout install PREFIX="$PREFIX"
	main_job
}

@test "DESTDIR is in no installed file, and uninstall leaves none" {
	from_checkout install PREFIX=/opt/mg DESTDIR="$PWD/a stage"
	grep -qx 'ExecStart=/opt/mg/bin/mgd .*' "a stage/opt/mg/lib/systemd/system/mudguard.service"
	not grep -rlF "a stage" "a stage"
	from_checkout uninstall PREFIX=/opt/mg DESTDIR="$PWD/a stage"
	assert_equal "$(find "a stage" ! -type d)" ""
}

@test "a build with fault points is never installed" {
	run -2 make -C "$ROOT" install VARIANT=test PREFIX="$PREFIX"
	assert_contains "$output" "never installed"
	[ ! -e "$PREFIX" ]
}

@test "the programs are hardened" {
	local program
	for program in bin/mgd bin/mgctl libexec/mudguard/mg-worker lib/libmg.so; do
		run -0 readelf --wide --file-header --program-headers --dynamic "$ROOT/build/$program"
		assert_matches "$output" 'Type: +DYN'
		assert_matches "$output" 'GNU_STACK( +0x0+)+ RW  '
		assert_contains "$output" GNU_RELRO
		assert_contains "$output" BIND_NOW
		nm "$ROOT/build/$program" >symbols
		grep -q __stack_chk_fail symbols
		grep -q 'printf_chk' symbols
	done
}

@test "the example of libmg(3) builds through pkg-config, shared and static" {
	local flags
	from_checkout install PREFIX="$PREFIX"
	export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
	sed -e '1,/^\.Bd -literal$/d' -e '/^\.Ed/,$d' -e 's/\\-/-/g' -e 's/\\e/\\/g' \
		"$PREFIX/share/man/man3/libmg.3" >example.c

	read -ra flags < <(pkg-config --cflags --libs libmg)
	cc -Wall -Wextra -Werror example.c -o shared "${flags[@]}"
	prints 42 env PATH= LD_LIBRARY_PATH="$PREFIX/lib" ./shared

	rm "$PREFIX"/lib/libmg.so*
	read -ra flags < <(pkg-config --static --cflags --libs libmg)
	cc example.c -o static "${flags[@]}"
	prints 42 ./static
}

# Writes until the file "stop" appears, and fails if one write does.
write_steadily() {
	local count=0
	while [[ ! -e stop ]] && ((count < 5000)); do
		mgctl sql "$DATA" "INSERT INTO t VALUES ($((++count)))" || return
		echo "$count" >>written
	done
}

await_more_writes() {
	wait_until grep -qx $(($(wc -l <written) + 5)) written
}

@test "an upgrade under load breaks nothing, and mgd keeps its own mg-worker" {
	local worker=$PREFIX/libexec/mudguard/mg-worker original writer id
	from_checkout install PREFIX="$PREFIX"
	original=$(stat -c %i "$worker")
	start_mgd
	must "CREATE TABLE t(n)"
	: >written
	write_steadily 3>&- &
	writer=$!
	await_more_writes

	from_checkout install PREFIX="$PREFIX"
	[ "$(stat -c %i "$worker")" != "$original" ]
	cp /bin/false "$worker" # a version that this mgd could not work with
	await_more_writes
	kill -KILL "$(fork_server)"
	wait_for_log fork-server-lost
	await_more_writes
	touch stop
	wait "$writer"

	assert_equal "$(scalar "SELECT group_concat(n) FROM t")" "$(paste -sd , written)"
	id=$(new_id)
	sql_start "$id" "$ENDLESS"
	wait_for_state "$id" executing
	assert_equal "$(stat -L -c %i "/proc/$(worker_of "$id")/exe")" "$original"
}
