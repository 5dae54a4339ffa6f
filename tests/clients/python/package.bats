# bats file_tags=plain
load python

@test "Python: every example of its page prints what the page says" {
	MG_URL=$URL MG_TOKEN=$ADMIN_TOKEN python3 "$ROOT/tests/clients/examples.py" \
		"$ROOT/docs/clients/python.md" python example.py python3 example.py
}

@test "Python: the wheel, installed in a venv, runs a query remote and with its own mgd" {
	cd "$BATS_TEST_TMPDIR"
	python3 -m venv --without-pip venv
	PYTHONPATH=/usr/lib/python3/dist-packages venv/bin/python -m pip -q \
		install --no-index --no-compile "$BUILD"/dist/mudguard-*.whl
	run -0 env -i URL="$URL" TOKEN="$ADMIN_TOKEN" venv/bin/python -c 'if True:
		import mudguard, os
		print(mudguard.RemoteDatabase(os.environ["URL"], bearer_token=os.environ["TOKEN"]).sql("SELECT 1")[0])
		with mudguard.Database("own", create=True) as db:
			print(db.sql("SELECT 2")[0])
		os.remove(os.path.join(os.path.dirname(mudguard.__file__), "bin/mgd"))
		try:
			mudguard.Database("other", create=True)
		except mudguard.ResourceError as error:
			print(error)'
	assert_equal "$output" '(1,)
(2,)
could not run "mgd": No such file or directory; set MG_MGD to the path of mgd (START_FAILED)'
}
