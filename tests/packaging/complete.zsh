# complete.zsh LINE: prints what Tab offers after LINE, in an interactive zsh that loads completion
# functions from the current directory.
cat >setup.zsh <<'SETUP'
fpath=($PWD $fpath)
autoload compinit && compinit -u -d $PWD/dump
compadd() {
	local -a matches
	[[ " $* " == *' -'[OAD]' '* ]] || builtin compadd -O matches "$@"
	(($#matches)) && print -rl -- $matches >>offers
	builtin compadd "$@"
}
comppostfuncs=(exit)
SETUP
: >offers
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'source ./setup.zsh; print is-$((1 + 1))'
zpty -r shell screen '*is-2*'
zpty -w -n shell "$1"$'\t'
zpty -r shell >/dev/null
cat offers
