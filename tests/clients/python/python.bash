load ../../lib/fixture

PYTHONPATH=$BUILD/python:$PYTHONPATH
