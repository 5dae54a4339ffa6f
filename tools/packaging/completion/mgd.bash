_mgd() {
	[[ $2 != -* ]] || mapfile -t COMPREPLY < <(compgen -W '--listen --config --set --check --recover --json
		--default-query-timeout --verify-receipts --repair-receipts --embedded --help --version' -- "$2")
}
complete -o default -F _mgd mgd
