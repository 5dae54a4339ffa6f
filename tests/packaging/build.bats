# The Makefile, tried on one small object in a build folder of the test's own.
# bats file_tags=plain
load ../lib/fixture

setup() {
	unset WERROR
	cd "$BATS_TEST_TMPDIR" || return
}

build() {
	make -C "$ROOT" B="$PWD/out" "$PWD/out/obj/shm/index.o" "$@"
}

@test "a change of flags rebuilds, and nothing else does" {
	run -0 build
	assert_contains "$output" "CC "
	run -0 build
	assert_lacks "$output" "CC "
	build CFLAGS='-O1 -frecord-gcc-switches'
	assert_contains "$(readelf -p .GCC.command.line out/obj/shm/index.o)" " -O1 "
}

@test "a warning stops the project's checks, but not a user's build" {
	echo 'static int unused;' >warns.h
	run -2 build CPPFLAGS="-include $PWD/warns.h" VARIANT=test
	assert_contains "$output" -Werror=unused-variable
	run -0 build CPPFLAGS="-include $PWD/warns.h"
	assert_contains "$output" -Wunused-variable
}

@test "missing headers are answered with the packages to install" {
	run -2 build CPPFLAGS=-nostdinc
	assert_matches "$output" 'apt-get install .*libjansson-dev'
}
