# The manual pages and the completions, against the programs' own tables.
# bats file_tags=plain
load ../lib/fixture

MAN=$ROOT/docs/man

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# same_lines EXPECTED ACTUAL: in any order.
same_lines() {
	[[ -n $1 ]] && diff <(sort -u <<<"$1") <(sort -u <<<"$2")
}

@test "mgctl(8) has every command, option and exit code; 'make manuals' renews it" {
	same_lines "$(mgctl commands --json | jq -r '.[] | .command, "\(.command) --\(.options[].name)"')" \
		"$(awk '/^\.Ss / { print command = substr($0, 5) }
			/^\.It .*Fl -/ { match($0, /Fl -[a-z-]+/); print command " -" substr($0, RSTART + 3, RLENGTH - 3) }
			' "$MAN/mgctl.8")"
	same_lines "$(mgctl --help | sed -n 's/^  \([0-9]*\)\t.*/\1/p')" \
		"$(sed -n 's/^\.It \([0-9]*\)$/\1/p' "$MAN/mgctl.8")"
}

@test "mgd(8) and the completions have every option of mgd" {
	local options
	options=$(mgd --help | grep -E '^  --' | sed -E 's/([^ ])  .*/\1/' | grep -oE -- '--[a-z-]+')
	same_lines "$options" "$(sed -n 's/^\.It Fl \(-[a-z-]*\).*/-\1/p' "$MAN/mgd.8")"
	same_lines "$options" "$(bash -c 'source "$1"; _mgd mgd -; printf "%s\n" "${COMPREPLY[@]}"' - \
		"$ROOT/tools/packaging/completion/mgd.bash")"
	same_lines "$options" "$(fish_offers "$ROOT/tools/packaging/completion/mgd.fish" 'mgd --')"
	cp "$ROOT/tools/packaging/completion/mgd.zsh" _mgd
	same_lines "$options" "$(zsh_offers 'mgd --')"
}

@test "mgd.conf(5) has every setting, with its default" {
	sed -n 's/^\.It Ic \([a-z_]*\) No = Cm \([^ ]*\).*/\1 = \2/p' "$MAN/mgd.conf.5" >documented
	same_lines "$(mgd "$DATA" --check | cut -d ' ' -f 1)" "$(cut -d ' ' -f 1 documented)"
	same_lines "$(mgd "$DATA" --check)" "$(mgd "$DATA" --check --config documented)"
}

@test "libmg(3) has every function of the library, as the header declares it" {
	same_lines "$(nm -D --defined-only "$BUILD/lib/libmg.so" | cut -d ' ' -f 3)" \
		"$(sed -n 's/^\.It Ft .* Fn \([a-z_]*\) .*/\1/p' "$MAN/libmg.3")"
	sed -nE 's/" "/, /g; s/^\.It Ft "(.*)" Fn ([a-z_]+) "(.*)"$/\1 \2(\3);/p' "$MAN/libmg.3" >declared.c
	cc -Werror -fsyntax-only -include "$ROOT/tools/libmg/mg.h" declared.c
}

# fish_offers SCRIPT LINE
fish_offers() {
	# shellcheck disable=SC2016 # fish expands it
	fish --no-config -c 'source $argv[1]; complete --do-complete $argv[2]' "$1" "$2" | cut -f 1
}

# zsh_offers LINE: with the functions in the current directory.
zsh_offers() {
	zsh -f "$BATS_TEST_DIRNAME/complete.zsh" "$1"
}

completes_mgctl() {
	same_lines "$(mgctl commands --json | jq -r '.[].command | split(" ")[0]')" "$("$@" 'mgctl ')"
	same_lines $'create\nlist\nrevoke' "$("$@" 'mgctl token ')"
	same_lines $'--dry-run' "$("$@" 'mgctl migrate up data --dr')"
	same_lines $'table\njson\ncsv\narrow' "$("$@" 'mgctl sql data --format ')"
}

@test "zsh completes commands, options and choices" {
	mgctl completion zsh >_mgctl
	completes_mgctl zsh_offers
}

@test "fish completes commands, options and choices" {
	mgctl completion fish >mgctl.fish
	completes_mgctl fish_offers mgctl.fish
}
