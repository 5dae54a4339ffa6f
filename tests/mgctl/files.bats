# Lists of names, passwords and scripts, as other systems save them.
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
	printf '\xef\xbb\xbfp w\r\n' | mgctl user create "$DATA" ann --tenant default
	curl -qsSf --unix-socket "$DATA/mgd.sock" -u 'ann:p w' http://localhost/capabilities
	ctl 1 user create "$DATA" bob --tenant default < <(echo secret | iconv -t UTF-16LE)
	assert_contains "$stderr" 'as UTF-16 does'
	ctl 1 user create "$DATA" bob --tenant default < <(printf %09000d 0)
	assert_contains "$stderr" 'too long'
	ctl 1 user create "$DATA" bob --tenant default <<<'secret '
	assert_contains "$stderr" 'ends with a space'
}

@test "a script is refused if a comment would hide the lines after a CR" {
	ctl 1 sql "$DATA" < <(printf 'SELECT 1;\n-- a note\rCREATE TABLE t(x);\r\n')
	assert_contains "$stderr" '<stdin>:2: a line ends with CR alone'
	prints '[{"n":2}]' mgctl sql "$DATA" --json < <(printf -- '-- a note\r\r\nSELECT 2 AS n;\r\n')
}
