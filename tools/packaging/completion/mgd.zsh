#compdef mgd
_arguments -S ':data directory:_files -/' \
	'--listen=[Where to serve HTTP]:address: ' \
	'--config=[The settings file]:file:_files' \
	'*--set=[One setting, which overrides the file]:KEY=VALUE: ' \
	'--default-query-timeout=[A deadline that no query escapes]:duration: ' \
	'--check[Check the settings, print them and exit]' \
	'--recover[Take the place of the node whose archive is named]' \
	'--verify-receipts[Check the receipt files]' \
	'--repair-receipts[Drop damaged receipts]' \
	'--json[Report on the receipt files in JSON]' \
	'--embedded[Start a private mgd in the background]' \
	'--help[Show the options]' \
	'--version[Show the version]'
