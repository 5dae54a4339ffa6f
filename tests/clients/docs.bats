load ../lib/fixture

@test "every example of docs/clients.md prints what the page says" {
	local flags=(-std=c17 -Wall -Wextra -Werror -I "$ROOT/tools/libmg" -L "$BUILD/lib" "-Wl,-rpath,$BUILD/lib")
	[[ $MG_VARIANT != asan ]] || flags+=("-fsanitize=address,undefined")
	# With no mgd on PATH, the library must find the one beside it.
	MG_URL=$URL MG_TOKEN=$ADMIN_TOKEN python3 "$BATS_TEST_DIRNAME/examples.py" \
		"$ROOT/docs/clients.md" c example.c \
		sh -c 'cc example.c -o example "$@" -lmg && PATH= ./example' - "${flags[@]}"
}
