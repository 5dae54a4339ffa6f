load ../../lib/fixture

PYTHONPATH=$BUILD/python:$ROOT/tests/clients:$PYTHONPATH
