# Lists of names and passwords, as other systems save them.
# shellcheck disable=SC2154 # bats' run sets stderr
load ../lib/fixture
load helpers

@test "--names takes any line end, stray spaces and a byte-order mark, and refuses UTF-16" {
	printf '\xef\xbb\xbfa\rb \r\tc\r\n\r\nd' | mgctl tenant create "$DATA" --names -
	assert_equal "$(mgctl tenant list "$DATA" --json | jq -r '[.[].name | select(. != "default")] | join(" ")')" 'a b c d'
	ctl 1 tenant create "$DATA" --names - < <(printf 'ef\ngh\n' | iconv -t UTF-16LE)
	assert_contains "$stderr" 'as UTF-16 does'
}

@test "a password loses its byte-order mark and line end, and is never cut short" {
	printf '\xef\xbb\xbfp w \r\n' | mgctl user create "$DATA" ann --tenant default
	curl -qsSf --unix-socket "$DATA/mgd.sock" -u 'ann:p w ' http://localhost/capabilities
	ctl 1 user create "$DATA" bob --tenant default < <(echo secret | iconv -t UTF-16LE)
	assert_contains "$stderr" 'as UTF-16 does'
	ctl 1 user create "$DATA" bob --tenant default < <(printf %09000d 0)
	assert_contains "$stderr" 'too long'
}
